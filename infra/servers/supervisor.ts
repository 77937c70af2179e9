/**
 * Runs one program for as long as standard input stays open. The other end of that pipe closes however its owner
 * dies, so nothing outlives that, not even after kill -9.
 */
import { type ChildProcess, spawn } from 'node:child_process';
import { openSync } from 'node:fs';
import type { Launch } from './supervised.js';

/** How mysqld asks its parent to start it again, after RESTART or a clone. */
const RESTART_EXIT_CODE = 16;
const KILL_AFTER_MS = 15_000;

const { command, args, log, stopSignal, unsupervised } = JSON.parse(process.argv[2] ?? '') as Launch;
const output = openSync(log, 'a');
let child: ChildProcess;
let stopping = false;

function launch(): void {
  const env = { ...process.env, MYSQLD_PARENT_PID: unsupervised ? undefined : String(process.pid) };
  child = spawn(command, args, { env, stdio: ['ignore', output, output] });
  child.on('spawn', () => process.stdout.write(`${child.pid}\n`));
  child.on('error', () => process.exit(127));
  child.on('exit', (code) => (code === RESTART_EXIT_CODE && !stopping ? launch() : process.exit(code ?? 1)));
}

function stop(): void {
  stopping = true;
  child.kill(stopSignal ?? 'SIGKILL');
  child.kill('SIGCONT');
  setTimeout(() => child.kill('SIGKILL'), KILL_AFTER_MS);
}

launch();
process.stdout.on('error', () => undefined);
process.stdin.on('close', stop).resume();
process.on('SIGTERM', stop);
