/** The databases' own programs: finding them, and streaming data out of them and into them. */
import { basename, delimiter } from 'node:path';
import { which } from 'zx/core';
import { ToolFailed, withoutValues } from './errors.js';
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
  const [, version] = /\b(?:Ver|version:?|tar\)?) v?(\d+\.\d+(?:\.\d+)?)/.exec(output) ?? [];
  if (!version || /MariaDB/.test(output)) throw new Error(`${path} --version ${how}: ${lastLine(output)}`);
  return version;
}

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

/** Left alone, one that waits for an answer could send its write again long after the run has ended. */
const ENDS_WITH_WORKER = `
{ while kill -0 $$; do kill -0 $PPID || kill -9 0; sleep 0.2; done; } </dev/null >/dev/null 2>&1 3>&- 4>&- 5>&- &
exec "$@"`;

export const endingWithWorker = (command: string[]): string[] => ['bash', '-c', ENDS_WITH_WORKER, 'dbabot', ...command];

/** Gives the program all of `source`, and waits for it to finish. */
export async function feed(invocation: Tool, source: Bytes, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  const command = endingWithWorker(invocation.command);
  const program = await Program.start({ ...invocation, command, streams: 'input' });
  const kill = (): void => program.kill();
  // Node.js's pipeline never settles if the program ends just before the source does.
  const write = (block: Buffer): Promise<unknown> => new Promise((written) => program.stream.write(block, written));
  let [fault, cutOff]: unknown[] = [];
  signal.addEventListener('abort', kill);
  try {
    try {
      for await (const block of source) {
        signal.throwIfAborted();
        cutOff = await write(block);
        if (cutOff) break;
      }
    } catch (error) {
      fault = error;
      // At the end of its input it would carry out the half of a statement that it has.
      kill();
    }
    program.stream.end();
    const ended = await program.ended;
    signal.throwIfAborted();
    if (fault && (ended.ok || ended.signal === 'SIGKILL')) throw fault;
    if (!ended.ok || cutOff) throw failureOf(invocation, ended);
  } finally {
    signal.removeEventListener('abort', kill);
  }
}
