/** A throw-away database server on the worker's host. It has no port, only a socket in a private folder. */

import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterBase } from './cluster.js';
import { lastLine, Program, STREAM_FD } from './program.js';
import { freeBytesAt } from './storage/folder.js';
import { formatSize } from './units.js';

export interface Scratch {
  folder: string;
  socket: string;
  /** Also aborts when the server dies, or the disk is about to fill. */
  signal: AbortSignal;
  /** Settles once the server's process has ended. */
  ended: Promise<void>;
}

export interface ScratchServer<Handle> {
  command(scratch: Pick<Scratch, 'folder' | 'socket'>): string[];
  /** Fills the folder before the server starts. */
  prepare?(scratch: Scratch): Promise<void>;
  /** Throws until the server is ready. */
  connect(scratch: Scratch): Promise<Handle>;
}

/** By default the audit trail is on the same disk. */
const RESERVE_BYTES = 256 * 1024 ** 2;
const IN_USE = 'in-use';
const PREPARED = 'prepared';

/**
 * Ends the server and removes its files once standard input closes, which it does however the worker dies, or once
 * another worker has removed the marker.
 */
const KEEPER = `
folder=$1 sockets=$2; shift 2
set -m
{ until [ -e "$folder/${PREPARED}" ]; do sleep 0.05; done; exec "$@"; } </dev/null ${STREAM_FD}>&- &
server=$!
trap 'kill -9 -- -$server 2>/dev/null; wait 2>/dev/null; rm -rf -- "$folder" "$sockets"' EXIT
trap exit TERM INT HUP
while kill -0 $server 2>/dev/null && [ -e "$folder/${IN_USE}" ]; do read -r -t 1; [ $? -gt 128 ] || break; done`;

const prefixOf = ({ name }: ClusterBase): string => `dbabot-scratch-${name}-`;

export const scratchRoom = async ({ scratch }: ClusterBase): Promise<number> =>
  Math.max(0, Math.min((await freeBytesAt(scratch.folder)) - RESERVE_BYTES, scratch.limitBytes ?? Infinity));

export async function isListening({ socket }: Scratch): Promise<true> {
  const probe = connect(socket);
  await once(probe, 'connect').finally(() => probe.destroy());
  return true;
}

/** Only the holder of the cluster's lock may call this. */
export async function removeScratch(cluster: ClusterBase): Promise<void> {
  const prefix = prefixOf(cluster);
  const names = await readdir(cluster.scratch.folder).catch(() => []);
  for (const name of names.filter((each) => each.startsWith(prefix) && /^\w{6}$/.test(each.slice(prefix.length)))) {
    const folder = join(cluster.scratch.folder, name);
    await rm(join(folder, IN_USE), { force: true });
    await rm(folder, { recursive: true, force: true, maxRetries: 10, retryDelay: 200 });
  }
}

export async function withScratch<Handle, Result>(
  cluster: ClusterBase,
  server: ScratchServer<Handle>,
  outer: AbortSignal,
  work: (handle: Handle, scratch: Scratch) => Promise<Result>,
): Promise<Result> {
  await mkdir(cluster.scratch.folder, { recursive: true, mode: 0o700 });
  const folder = await mkdtemp(join(cluster.scratch.folder, prefixOf(cluster)));
  await writeFile(join(folder, IN_USE), '');
  // A socket's path is limited to about 100 characters.
  const sockets = await mkdtemp(join(tmpdir(), 'dbabot-socket-'));
  const trouble = new AbortController();
  const socket = join(sockets, 'server.sock');
  const command = ['bash', '-c', KEEPER, 'dbabot-scratch', folder, sockets, ...server.command({ folder, socket })];
  const keeper = await Program.start({ command, streams: 'input', secrets: [] });
  const gone = keeper.ended.then(({ output }) => {
    const cause = output.split('\n').find((line) => /\[ERROR\]|"s":"[EF]"/.test(line)) ?? output;
    trouble.abort(new Error(`The scratch server stopped: ${lastLine(cause.replace(/^.*"msg":/, ''))}`));
  });
  const scratch = { folder, socket, signal: AbortSignal.any([outer, trouble.signal]), ended: gone };
  const stop = (): unknown => keeper.stream.end();
  scratch.signal.addEventListener('abort', stop);
  const guard = setInterval(async () => {
    const free = await freeBytesAt(folder).catch(() => RESERVE_BYTES);
    if (free < RESERVE_BYTES) trouble.abort(new Error(`Only ${formatSize(free)} of scratch space is left.`));
  }, 500);
  try {
    await server.prepare?.(scratch);
    await writeFile(join(folder, PREPARED), '');
    for (;;) {
      const handle = await server.connect(scratch).catch(() => undefined);
      if (handle !== undefined) return await work(handle, scratch);
      await sleep(100, undefined, { signal: scratch.signal });
    }
  } catch (error) {
    // The loss of the server is noticed by its clients first.
    await Promise.race([gone, sleep(1500)]);
    throw trouble.signal.aborted && !outer.aborted ? trouble.signal.reason : error;
  } finally {
    clearInterval(guard);
    stop();
    await gone;
  }
}
