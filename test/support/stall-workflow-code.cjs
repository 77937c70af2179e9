/**
 * Preloaded into a worker. Once the file in STALL_TRIGGER exists, it is removed, and the next promise callback of a
 * workflow stands still for longer than the SDK allows by default. A SIGSTOP does the same, but only rarely hits one.
 */
const { executionAsyncResource } = require('node:async_hooks');
const { existsSync, rmSync } = require('node:fs');
const { isPromise } = require('node:util').types;
const { promiseHooks } = require('node:v8');
const { isMainThread } = require('node:worker_threads');

const STALL_MS = 6000;
const trigger = process.env.STALL_TRIGGER;

// Workflows run in a context of their own, with another Promise.
const isOfWorkflow = (resource) => isPromise(resource) && !(resource instanceof Promise);

if (!isMainThread) {
  promiseHooks.onInit(() => {
    if (!isOfWorkflow(executionAsyncResource()) || !existsSync(trigger)) return;
    rmSync(trigger);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, STALL_MS);
  });
}
