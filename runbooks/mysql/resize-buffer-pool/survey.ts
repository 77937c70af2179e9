import { memberOf } from '../../../adapters/cluster.js';
import { readAllocated, readBufferPool, readHostMemory } from '../../../adapters/mysql/buffer-pool.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { count, formatDuration, formatSize } from '../../../adapters/units.js';
import type { Findings } from '../../kit/checks.js';
import { must, probed } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import type { Facts } from '../../kit/plan.js';
import { type Lines, namesOf } from '../../kit/words.js';
import { mysqlProbe } from '../lib/engine.js';
import {
  checkSize,
  estimatePeak,
  explainRounding,
  type Host,
  planGrowth,
  targetSize,
  type Wanted,
} from '../lib/pool-sizing.js';
import { readMembers, readSet } from '../lib/set/read.js';
import { nameOfRole } from '../lib/set/roles.js';
import type { Targets } from '../lib/set/targets.js';
import { explainUnreadable } from '../lib/set/unreadable.js';
import { topologyIn } from '../lib/topology/index.js';

export interface Sized extends Host {
  snapshot: Snapshot;
  target: number;
  allocated: number;
}

export interface Resize {
  /** Replicas first, so that a size that does harm does it there. */
  changing: Sized[];
  effects: Lines;
}

export async function survey(
  { size, member, without }: Targets & { size: Wanted },
  readers: Readers,
): Promise<Survey<Resize>> {
  const leftOut = [...without, ...(member ? [] : namesOf((await readSet(readers, { without })).outside))];
  const names = (member ? [member] : namesOf(readers.cluster.members)).filter((name) => !leftOut.includes(name));
  if (names.length === 0) {
    const finding = { expected: 'at least one', seen: 'all are left out', remedy: 'Name fewer in without=.' };
    return {
      checks: [must('A member to resize', undefined, false, { problem: 'There is no member to resize', ...finding })],
    };
  }
  const { checks, facts, members } = await surveyPools(Object.fromEntries(names.map((name) => [name, size])), readers);
  const changing = members.filter(needsChange);
  const effects = [
    members.map(describeEffect),
    [...new Set(members.map((each) => explainRounding(size, each, each.target)))],
    leftOut.map((name) => `${name}: left out${without.includes(name) ? '' : ', since it is not in the set'}.`),
  ];
  // What was approved is these sizes, whatever `auto` would come to by then.
  const sizes = Object.fromEntries(members.map(({ name, target }) => [name, { bytes: target }]));
  return {
    checks,
    found: { changing, effects },
    unchanged: changing.length === 0 && effects,
    recheck: poolsProbe.expects(sizes, facts),
  };
}

/** Replication is not checked: a member whose applier is broken can need a larger pool all the more. */
async function surveyPools(wanted: Record<string, Wanted>, readers: Readers): Promise<Findings & { members: Sized[] }> {
  const { cluster } = readers;
  const without = cluster.members.map(({ name }) => name).filter((name) => !Object.hasOwn(wanted, name));
  const set = await readMembers(readers, {
    without,
    privileges: ['SYSTEM_VARIABLES_ADMIN', 'PERSIST_RO_VARIABLES_ADMIN'],
  });
  const checks = set.unreadable.map((member) => explainUnreadable(member, set.members.length > 0));
  // A pool that does not fit can get its server killed.
  checks.push(...(await topologyIn(cluster).checkTurns(set.members, { mayStop: true }, readers)));
  const members: Sized[] = [];
  const facts: Facts = {};

  for (const snapshot of set.members.toSorted((a, b) => Number(a.writable) - Number(b.writable))) {
    const { name, version } = snapshot;
    const found = await probed('Buffer pool settings', name, async () => {
      const reader = await readers.of(name);
      const pool = await readBufferPool(reader);
      const host = {
        name,
        version,
        pool,
        memory: memberOf(cluster, name).memoryBytes ?? (await readHostMemory(reader)),
      };
      const target = targetSize(wanted[name] as Wanted, host);
      if (target !== undefined) members.push({ ...host, snapshot, target, allocated: await readAllocated(reader) });
      facts[`${name}: role`] = snapshot.writable ? 'primary' : 'replica';
      facts[`${name}: server UUID`] = snapshot.uuid;
      facts[`${name}: buffer pool`] =
        `${pool.size} bytes in ${pool.instances} × chunks of ${formatSize(pool.chunkSize)}`;
      facts[`${name}: persisted pool size`] = String(pool.persistedSize ?? 'none');
      return checkSize(host, target, cluster.name);
    });
    checks.push(...found);
  }
  return { checks, facts, members };
}

export const poolsProbe = mysqlProbe('resize-buffer-pool', surveyPools);

const needsChange = ({ pool, target }: Sized): boolean =>
  pool.size !== target || (pool.persistedSize ?? target) !== target;

function describeEffect(member: Sized): string {
  const { name, snapshot, pool, target, memory, allocated } = member;
  const who = `${name} (${nameOfRole(snapshot)})`;
  if (!needsChange(member)) return `${who}: has ${formatSize(target)} already.`;
  const peak = (connections: number): string =>
    `${formatSize(estimatePeak(pool, target, connections))} with ${count(connections, 'connection')}`;
  const host = memory === undefined ? 'host memory unknown' : `host has ${formatSize(memory)}`;
  const { steps, stallMs } = planGrowth(pool, target);
  const stall = steps > 1 ? `, in ${steps} steps that each stall queries for about ${formatDuration(stallMs)}` : '';
  return `${who}: ${formatSize(pool.size)} → ${formatSize(target)}${stall}. Peak memory about ${peak(pool.usedConnections)} (the most so far) and ${peak(pool.maxConnections)} (the limit); ${allocated > 0 ? `${formatSize(allocated)} allocated now; ` : ''}${host}.`;
}
