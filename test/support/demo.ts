import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { $ } from 'zx/core';
import { CLI } from '../../infra/paths.js';

/** The demo with a temporary folder of its own, by which its processes and files can be told from any others. */
export function startDemo(args = [], env = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'dbabot-demo-'));
  const options = { nothrow: true, quiet: true, env: { ...process.env, TMPDIR: folder, ...env } };
  const running = $(options)`exec ${process.execPath} ${CLI} demo ${args}`;
  const demo = {
    running,
    output: '',
    signal: (signal) => running.child.kill(signal),
    async leftovers() {
      const processes = (await $({ quiet: true })`ps -A -ww -o args`).lines().filter((line) => line.includes(folder));
      return [...processes, ...readdirSync(folder)];
    },
  };
  running.stdout.on('data', (data) => {
    demo.output += data;
  });
  onTestFinished(async () => {
    demo.signal('SIGKILL');
    await running;
    if (existsSync(folder)) rmSync(folder, { recursive: true, maxRetries: 10 });
  });
  return demo;
}
