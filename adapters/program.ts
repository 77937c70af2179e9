/** Runs other programs: hooks, MySQL Shell and the databases' own tools. */
import { randomUUID } from 'node:crypto';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Duplex, PassThrough, type Readable, type Writable } from 'node:stream';
import { $, which } from 'zx/core';
import { MASK, type Secret } from './secret.js';

export interface Invocation {
  command: string[];
  env?: Record<string, string>;
  cwd?: string;
  /** For standard input, through a real pipe. */
  input?: Secret;
  /** Up to three files that have no name, which the program opens as `FILE_PATHS`. */
  files?: Secret[];
  /** Connects its standard input or output to the worker, for any amount of data. */
  streams?: 'input' | 'output';
  /** Masked in the output. */
  secrets: Secret[];
}

export interface Ended {
  ok: boolean;
  /** Completes the sentence "The program ...". */
  how: string;
  signal: NodeJS.Signals | null;
  output: string;
}

/** The worker's own environment holds its secrets, so a program gets no more of it than this. */
const INHERITED = ['PATH', 'HOME', 'USER', 'LOGNAME', 'LANG', 'LC_ALL', 'TZ', 'TMPDIR', 'SSH_AUTH_SOCK'];
const KEPT_BYTES = 16 * 1024;
export const FILE_PATHS = ['/dev/fd/3', '/dev/fd/4', '/dev/fd/5'] as const;
/** zx keeps all that passes through a standard descriptor in memory, so data goes through this one. */
export const STREAM_FD = 6;

async function openNameless(text = ''): Promise<FileHandle> {
  const path = join(tmpdir(), `dbabot-${randomUUID()}`);
  const file = await open(path, text ? 'wx+' : 'ax+', 0o600);
  await rm(path);
  await file.write(text, 0);
  return file;
}

export const isInstalled = async (program: string): Promise<boolean> =>
  Boolean(await which(program, { nothrow: true }));

export const lastLine = (output: string): string =>
  output
    .trim()
    .split(/[\r\n]+/)
    .at(-1)
    ?.slice(0, 300) ?? '';

/**
 * A program in a process group of its own, writing to a file that has no name. So it outlives a worker that dies, and
 * a daemon that it starts holds no pipe open.
 */
export class Program {
  private constructor(
    private readonly file: FileHandle,
    private readonly secrets: Secret[],
    private readonly pid: number | undefined,
    readonly ended: Promise<Ended>,
    /** With `streams`, the end of them that the worker holds. */
    readonly stream: Readable & Writable,
  ) {}

  static async start({ command, env, cwd, input, files = [], streams, secrets }: Invocation): Promise<Program> {
    const file = await openNameless();
    const given = await Promise.all(files.map((text) => openNameless(text.reveal())));
    const more = [...FILE_PATHS.map((_, index) => given[index]?.fd ?? 'ignore'), streams ? 'pipe' : 'ignore'] as const;
    const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.includes(name)));
    const run = $({
      cwd,
      env: { ...inherited, ...env },
      input: input?.reveal(),
      stdio: [input ? 'pipe' : 'ignore', file.fd, file.fd, ...more],
      detached: true,
      nothrow: true,
      quiet: true,
    });
    // Node.js gives a child a socket, which cannot be opened as /dev/stdin.
    const running = {
      secret: () => run`exec ${command} < <(cat)`,
      input: () => run`exec ${command} <&${STREAM_FD}`,
      output: () => run`exec ${command} >&${STREAM_FD}`,
      none: () => run`exec ${command}`,
    }[input ? 'secret' : (streams ?? 'none')]();
    const socket = (running.child?.stdio as unknown[] | undefined)?.[STREAM_FD] as Duplex | undefined;
    // Whatever breaks the stream also ends the program, and how that ended says more.
    socket?.on('error', () => undefined);
    // Node.js discards what nobody reads by the time that a child ends.
    const stream = streams === 'input' && socket ? socket : new PassThrough();
    if (streams === 'output') socket?.on('close', () => stream.end()).pipe(stream, { end: false });
    stream.on('close', () => socket?.destroy());
    const ended = Promise.resolve(running).then(async ({ exitCode, signal }): Promise<Ended> => {
      const output = await readEnd(file, secrets).finally(() =>
        Promise.all([file, ...given].map((each) => each.close())),
      );
      return {
        ok: exitCode === 0,
        how: signal ? `was ended by ${signal}` : `exited with code ${exitCode}`,
        signal,
        output,
      };
    });
    return new Program(file, secrets, running.pid, ended, stream);
  }

  /** What it has written so far, or nothing once it has ended. */
  output(): Promise<string> {
    return readEnd(this.file, this.secrets).catch(() => '');
  }

  /** It stands still meanwhile. */
  heldDuring(work: () => Promise<void>): Promise<void> {
    this.signal(1, 'SIGSTOP');
    return work().finally(() => this.signal(1, 'SIGCONT'));
  }

  /** Ends it, with whatever it has started. */
  kill(): void {
    this.signal(-1, 'SIGKILL');
  }

  /** A negative ID stands for its whole group. */
  private signal(sign: 1 | -1, name: NodeJS.Signals): void {
    try {
      if (this.pid) process.kill(sign * this.pid, name);
    } catch {
      // It had ended already.
    }
  }
}

async function readEnd(file: FileHandle, secrets: Secret[]): Promise<string> {
  const { size } = await file.stat();
  // Read with a margin and cut after masking, so that the cut cannot leave half a secret.
  const length = Math.min(size, 2 * KEPT_BYTES);
  const { buffer } = await file.read(Buffer.alloc(length), 0, length, size - length);
  const masked = secrets
    .map((secret) => secret.reveal())
    .filter(Boolean)
    .reduce((text, secret) => text.replaceAll(secret, MASK), buffer.toString());
  return size > KEPT_BYTES ? `…${masked.slice(-KEPT_BYTES)}` : masked;
}
