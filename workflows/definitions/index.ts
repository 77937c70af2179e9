export { card } from './card.js';
export { clusterLock } from './cluster-lock.js';
export { inquire, reportReadiness } from './inquire.js';
export { routine } from './routine.js';
export { run } from './run.js';
export { watch } from './watch.js';
