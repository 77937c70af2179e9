import { formatAddress } from '../../../adapters/address.js';
import { messageOf } from '../../../adapters/errors.js';
import { PROMPTLY } from '../../../adapters/live-session.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { formatDuration } from '../../../adapters/units.js';
import { namesOf } from '../../kit/words.js';
import { readViews } from '../../mysql/lib/proxysql/views.js';
import { describeThreads, isRunning } from '../../mysql/lib/set/checks.js';
import { arrange, readMembers } from '../../mysql/lib/set/read.js';
import type { Replica, ReplicaSet } from '../../mysql/lib/set/set.js';
import { topologyIn } from '../../mysql/lib/topology/index.js';
import type { Report } from '../types.js';
import { describeNode } from './galera.js';
import { examine, troubleOf } from './mysql-trouble.js';
import { reportProxies } from './proxies.js';
import { worstFirst } from './trouble.js';

export const mysqlStatus = (cluster: MysqlCluster, live: boolean): Promise<Report> =>
  Readers.use(cluster, (readers) => report(readers, live), live ? PROMPTLY : {});

async function report(readers: Readers, live: boolean): Promise<Report> {
  // Side by side, so that a proxy that hangs does not add its wait to that of a member.
  const [{ cluster }, [readings]] = [readers, await Promise.all([readMembers(readers), readViews(readers)])];
  const [all, set] = [readings.members, await arrange(readers, readings)];
  const topology = topologyIn(cluster, set.members);
  const unmet = [...topology.checkHealth(set), ...topology.checkRoles(set)].filter(({ status }) => status !== 'pass');
  const examined = live ? await Promise.all(set.members.map((member) => examine(member, set, readers))) : [];
  const sound = namesOf(set.members).filter((name) => !unmet.some(({ member }) => member === name));
  const { proxies, problems: ofProxies } = await reportProxies(readers, set.primary?.name, sound);
  const problems = worstFirst([...unmet.map((check) => troubleOf(check, set)), ...examined.flat(), ...ofProxies]);
  const details = (name: string): Record<string, unknown> => {
    const snapshot = all.find((member) => member.name === name);
    return { inSet: false, ...(snapshot && describe(snapshot, set).details) };
  };
  const members = cluster.members.map(({ name }) => {
    const member = [...set.replicas, ...set.members].find((candidate) => candidate.name === name);
    const reason = set.outside.find((candidate) => candidate.name === name)?.reason;
    if (reason)
      return { name, role: 'detached', healthy: false, summary: `not in the set: ${reason}`, details: details(name) };
    if (!member) {
      const error = messageOf(set.unreadable.find((candidate) => candidate.name === name)?.error);
      return { name, role: 'unknown', healthy: false, summary: error, details: { error } };
    }
    const healthy = set.primary !== undefined && !problems.some((problem) => problem.member === name);
    return { name, healthy, ...describe(member, set) };
  });
  const writable = set.members.filter((member) => member.writable && member.databases.length > 0).length;
  const title =
    writable > 1 ? `🚨 ${cluster.name} HAS ${writable} WRITABLE PRIMARIES` : `${cluster.name}: ${topology.name}`;
  return { title, members, proxies, problems };
}

function describe(member: Replica, set: ReplicaSet): Omit<Report['members'][number], 'name' | 'healthy'> {
  if (member.galera) return describeNode(member, member.galera);
  const { writable, fenced, version, uuid, semiSync, acknowledges, errant, executed } = member;
  const [channel] = member.channels;
  const source =
    channel && (set.members.find((m) => m.uuid === channel.sourceUuid)?.name ?? formatAddress(channel.source));
  const parts = [
    set.former.includes(member.name) && 'A FORMER PRIMARY',
    member.emptied && 'EMPTY',
    describeMode(member),
    channel && `replicates from ${source}`,
    channel && (isRunning(channel) ? `${channel.lagSeconds ?? '?'} s behind` : describeThreads(channel)),
    channel?.delaySeconds && `delayed by ${formatDuration(channel.delaySeconds * 1000)}`,
    (writable ? semiSync.source : acknowledges) && 'semi-sync',
    errant && !errant.isEmpty && `errant ${errant}`,
    `MySQL ${version}`,
  ];
  const readOnlyRole = channel ? 'replica' : 'detached';
  return {
    role: writable ? 'primary' : readOnlyRole,
    summary: parts.filter(Boolean).join(', '),
    details: {
      version,
      uuid,
      readOnly: !writable,
      superReadOnly: fenced,
      source: source ?? null,
      receiver: channel?.receiver ?? null,
      applier: channel?.applier ?? null,
      lagSeconds: channel?.lagSeconds ?? null,
      delaySeconds: channel?.delaySeconds ?? null,
      lastError: channel?.applierError ?? channel?.receiverError ?? null,
      semiSync,
      acknowledges,
      executedGtids: executed.toString(),
      errantGtids: errant?.toString() ?? null,
    },
  };
}

function describeMode({ writable, fenced }: Snapshot): string {
  if (writable) return 'writable';
  return fenced ? 'read-only' : 'read-only except to SUPER';
}
