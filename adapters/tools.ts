/** The databases' own programs: finding them, and streaming data out of them and into them. */
import { basename, delimiter } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { which } from 'zx/core';
import { ToolFailed } from './errors.js';
import { type Ended, type Invocation, lastLine, Program } from './program.js';
import type { Bytes } from './streams.js';

export interface Tool extends Invocation {
  /** The kind of error that the code in this line of its output stands for, if the line has one. */
  errorFor?(line: string): (new (message: string) => Error) | undefined;
}

export async function findTool({ programs }: { programs: string[] }, name: string): Promise<string> {
  const path = await which(name, { nothrow: true, path: [...programs, process.env.PATH].join(delimiter) });
  if (!path) throw new Error(`There is no ${name} in ${[...programs, 'PATH'].join(' or ')} on the worker's host`);
  return path;
}

export async function versionOfTool(path: string): Promise<string> {
  const { output, how } = await (await Program.start({ command: [path, '--version'], secrets: [] })).ended;
  const [, version] = /\b(?:Ver|version:?) v?(\d+\.\d+\.\d+)/.exec(output) ?? [];
  if (!version || /MariaDB/.test(output)) throw new Error(`${path} --version ${how}: ${lastLine(output)}`);
  return version;
}

/** An error can quote the row that caused it. */
export const withoutValues = (message: string): string =>
  message.replace(/(?<=\b(?:entry|value:?|near) )(?:'.*'(?= for )|'.*'(?= at ))|(?<=dup key: )\{.*/gs, '…');

function failureOf({ command: [program = ''], errorFor }: Tool, { how, output }: Ended): Error {
  const lines = withoutValues(output).split('\n');
  const cause = lines.findLast((line) => /error|failed|couldn't/i.test(line)) ?? lines.join('\n');
  const message = `${basename(program)} ${how}: ${lastLine(cause.replace(/^\d{4}-\S+\t/, ''))}`;
  return new (errorFor?.(cause) ?? ToolFailed)(message);
}

/** What the program writes. It throws at the end if the program failed, so that a part never passes for the whole. */
export async function* outputOf(invocation: Tool, signal: AbortSignal): AsyncGenerator<Buffer> {
  signal.throwIfAborted();
  const program = await Program.start({ ...invocation, streams: 'output' });
  const kill = (): void => program.kill();
  signal.addEventListener('abort', kill);
  let ended: Ended | undefined;
  try {
    signal.throwIfAborted();
    yield* program.stream;
    ended = await program.ended;
    signal.throwIfAborted();
    if (!ended.ok) throw failureOf(invocation, ended);
  } finally {
    signal.removeEventListener('abort', kill);
    if (!ended) kill();
    program.stream.destroy();
  }
}

/** Gives the program all of `source`, and waits for it to finish. */
export async function feed(invocation: Tool, source: Bytes, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  const program = await Program.start({ ...invocation, streams: 'input' });
  const kill = (): void => program.kill();
  let fault: unknown;
  async function* guarded(): AsyncGenerator<Buffer> {
    try {
      yield* source;
    } catch (error) {
      fault = error;
      // At the end of its input it would carry out the half of a statement that it has.
      kill();
      throw error;
    }
  }
  signal.addEventListener('abort', kill);
  try {
    const cutOff = await pipeline(guarded, program.stream, { signal }).then(
      () => false,
      () => true,
    );
    const ended = await program.ended;
    signal.throwIfAborted();
    if (fault && (ended.ok || ended.signal === 'SIGKILL')) throw fault;
    if (!ended.ok || cutOff) throw failureOf(invocation, ended);
  } finally {
    signal.removeEventListener('abort', kill);
  }
}
