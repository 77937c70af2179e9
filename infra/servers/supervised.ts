import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import getPort from 'get-port';
import { pollUntil } from '../../runbooks/kit/wait.js';
import { packagePath } from '../paths.js';

export interface Launch {
  command: string;
  args: string[];
  log: string;
  /** The default is SIGKILL, since the lab's data is thrown away. */
  stopSignal?: NodeJS.Signals;
  /** Makes mysqld believe that nothing would start it again. */
  unsupervised?: boolean;
}

const START_LIMIT_MS = 90_000;

export const LOOPBACK = '127.0.0.1';

/** Below the range that outgoing connections use, so that a server that restarts finds its port still free. */
export const freePort = (): Promise<number> =>
  getPort({ host: LOOPBACK, port: Array.from({ length: 50 }, () => randomInt(10_000, 30_000)) });

/** Detached, so that Ctrl-C reaches only the owner, which can then stop things in order. */
export function spawnHelper(
  script: string,
  argument: string,
  env = process.env,
): ChildProcessByStdio<Writable, Readable, null> {
  const path = packagePath('dist', 'infra', script);
  const helper = spawn(process.execPath, [path, argument], { detached: true, env, stdio: ['pipe', 'pipe', 'ignore'] });
  helper.stdin.on('error', () => undefined);
  return helper;
}

/** A program under a supervisor of its own. */
export class Supervised {
  readonly exited: Promise<unknown>;
  private readonly supervisor: ChildProcessByStdio<Writable, Readable, null>;
  pid?: number;

  constructor(
    private readonly launch: Launch,
    env?: NodeJS.ProcessEnv,
  ) {
    this.supervisor = spawnHelper('servers/supervisor.js', JSON.stringify(launch), env);
    this.exited = once(this.supervisor, 'exit');
    createInterface(this.supervisor.stdout).on('line', (line) => {
      this.pid = Number(line);
    });
  }

  get isRunning(): boolean {
    return this.supervisor.exitCode === null && this.supervisor.signalCode === null;
  }

  get output(): string {
    return existsSync(this.launch.log) ? readFileSync(this.launch.log, 'utf8') : '';
  }

  async awaitReady(what: string, isReady: () => Promise<boolean>): Promise<void> {
    const settled = async (): Promise<boolean> => !this.isRunning || (this.pid !== undefined && (await isReady()));
    if ((await pollUntil(settled, START_LIMIT_MS)) && this.isRunning) return;
    await this.stop();
    throw new Error(`${what} did not start. Its log ends:\n${this.output.slice(-2000)}`);
  }

  signal(signal: NodeJS.Signals): void {
    if (this.pid !== undefined && this.isRunning) process.kill(this.pid, signal);
  }

  async kill(): Promise<void> {
    this.signal('SIGKILL');
    await this.exited;
  }

  async stop(): Promise<void> {
    this.supervisor.stdin.end();
    await this.exited;
  }
}
