import fc from 'fast-check';

// One fixed seed, so that a failure happens on every machine or on none.
fc.configureGlobal({ seed: 20240607, numRuns: 300 });

export { fc };
