import type { MongoChanger, MongoReader } from './connection.js';

export interface Cache {
  bytes: number;
  dirtyBytes: number;
  /** How long the last checkpoint took. */
  checkpointMs?: number;
}

export async function readCache(reader: MongoReader): Promise<Cache> {
  type Sections = Record<string, Record<string, number> | undefined>;
  const { wiredTiger } = await reader.read<{ wiredTiger: Sections }>('admin', { serverStatus: 1, metrics: 0 });
  const { cache, checkpoint, transaction } = wiredTiger;
  const checkpointMs =
    checkpoint?.['most recent time (msecs)'] ?? transaction?.['transaction checkpoint most recent time (msecs)'];
  return {
    bytes: Number(cache?.['maximum bytes configured']),
    dirtyBytes: Number(cache?.['tracked dirty bytes in the cache']),
    checkpointMs: checkpointMs === undefined ? undefined : Number(checkpointMs),
  };
}

export const setCacheSize = (member: MongoChanger, bytes: number): Promise<unknown> =>
  member.change('admin', { setParameter: 1, wiredTigerEngineRuntimeConfig: `cache_size=${bytes}` }, 120_000);

export interface Machine {
  name: string;
  /** A container's limit, where that is lower. */
  memory: number;
}

export async function readMachine(reader: MongoReader): Promise<Machine> {
  type System = { hostname: string; memSizeMB: number; memLimitMB?: number };
  const { system } = await reader.read<{ system: System }>('admin', { hostInfo: 1 });
  const megabytes = Math.min(Number(system.memSizeMB), Number(system.memLimitMB ?? system.memSizeMB));
  return { name: system.hostname.replace(/:\d+$/, ''), memory: megabytes * 1024 ** 2 };
}

const OF_THE_ANSWER = /^(ok|operationTime|\$.*|lastCommittedOpTime)$/;

/** With the version and the cache's size, which are settings too. */
export async function readParameters(reader: MongoReader): Promise<Record<string, string>> {
  const all = await reader.read<Record<string, unknown>>('admin', { getParameter: '*' });
  const { version } = await reader.read<{ version: string }>('admin', { buildInfo: 1 });
  const entries = Object.entries({ ...all, version, wiredTigerCacheSize: (await readCache(reader)).bytes });
  return Object.fromEntries(
    entries
      .filter(([name]) => !OF_THE_ANSWER.test(name))
      .map(([name, value]) => [name, typeof value === 'string' ? value : JSON.stringify(value)]),
  );
}
