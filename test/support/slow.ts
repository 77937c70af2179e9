/** Leaves a test that takes long out of the gate, but not out of `test:full`. Never for the test of a safety rule. */
export const SLOW = { tags: ['slow'] };
