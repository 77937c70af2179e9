import { PROMPTLY } from '../../../adapters/live-session.js';
import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { checkSet, describeSeat, type Reading, type ReplicaSet, readSet, setLabels } from '../../mongodb/lib/set.js';
import type { Report } from '../types.js';
import { examine, troubleOf } from './mongodb-trouble.js';
import { worstFirst } from './trouble.js';

export const mongoStatus = (cluster: MongoCluster, live: boolean): Promise<Report> =>
  MongoConnections.read(cluster, (readers) => report(readers, live), live ? PROMPTLY : {});

async function report(readers: MongoConnections, live: boolean): Promise<Report> {
  const { cluster } = readers;
  const sets = await Promise.all(setLabels(cluster).map((label) => readSet(readers, label)));
  const unmet = sets.flatMap((set) =>
    checkSet(set, cluster.maxLagMs).flatMap((check) => (check.status === 'pass' ? [] : troubleOf(check, set))),
  );
  const answering = live ? sets.flatMap((set) => set.members) : [];
  const problems = worstFirst([
    ...unmet,
    ...(await Promise.all(answering.map(({ name }) => examine(name, readers)))).flat(),
  ]);
  const members = sets.flatMap((set) =>
    set.readings.map((reading) => ({
      name: reading.name,
      healthy: set.view?.primary !== undefined && !problems.some(({ member }) => member === reading.name),
      ...describe(reading, set),
    })),
  );
  const kind = cluster.members.some(({ shard }) => shard) ? 'sharded cluster' : 'replica set';
  return { title: `${cluster.name}: MongoDB ${kind}`, members, problems };
}

function describe(reading: Reading, set: ReplicaSet): Omit<Report['members'][number], 'name' | 'healthy'> {
  const shard = reading.shard ?? null;
  const summarise = (...parts: (string | false)[]): string =>
    [shard && `shard ${shard}`, ...parts].filter(Boolean).join(', ');
  if (reading.kind === 'arbiter') return { role: 'arbiter', summary: summarise('holds no data'), details: { shard } };
  if (reading.kind !== 'member') {
    const error = 'error' in reading ? reading.error : `It is ${'what' in reading ? reading.what : 'left out'}.`;
    return { role: 'unknown', summary: summarise(error), details: { shard, error } };
  }
  const { version, host, view } = reading;
  const { state, hidden, priority, votes, delayMs } = view.self;
  const lagMs = set.view?.seats.find((seat) => seat.host === host)?.lagMs;
  return {
    role: state.toLowerCase(),
    summary: summarise(
      state === 'PRIMARY' ? 'writable' : `${lagMs === undefined ? '?' : lagMs / 1000} s behind`,
      ...describeSeat(view.self),
      `MongoDB ${version}`,
    ),
    details: {
      shard,
      version,
      set: view.name,
      host,
      hidden,
      priority,
      votes,
      lagSeconds: lagMs === undefined ? null : lagMs / 1000,
      delaySeconds: delayMs / 1000,
    },
  };
}
