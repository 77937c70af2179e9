export { card } from './card.js';
export { clusterLock } from './cluster-lock.js';
export { inquire } from './inquire.js';
export { run } from './run.js';
