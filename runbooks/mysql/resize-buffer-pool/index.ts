import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { count, formatSize } from '../../../adapters/units.js';
import type { Gate, Plan, Step } from '../../../workflows/contract.js';
import { anyFailed, list, must } from '../../checks.js';
import { memberList, optionalMember, parsedParameter } from '../../parameters.js';
import { type Runbook, refusal } from '../../runbook.js';
import { retryGate, sameServers } from '../identity.js';
import { readTopology } from '../topology.js';
import { measureReads, resize } from './actions.js';
import { estimatePeak, parseWanted } from './sizing.js';
import { type Sized, survey, surveyProbe } from './survey.js';

const params = z.object({
  size: parsedParameter(
    { kind: 'size', description: "A size such as 8G, a share of the host's memory such as 75%, or auto." },
    'a size with its unit such as 8G, a percentage such as 75%, or auto',
    parseWanted,
  ),
  member: optionalMember('The one member to resize. Default: all.'),
  without: memberList('Members to leave out, separated by commas.'),
});

export const resizeBufferPool: Runbook<typeof params, MysqlCluster> = {
  name: 'resize-buffer-pool',
  engine: 'mysql',
  summary: "Change InnoDB's buffer pool online, replicas first, after checking that it fits.",
  example: 'size=75%',
  params,
  plan,
  actions: [resize, measureReads],
  probes: [surveyProbe, sameServers],
};

async function plan({ size, member, without }: z.output<typeof params>, cluster: MysqlCluster): Promise<Plan> {
  const title = `Resize the buffer pool of ${member ? `${member} in ` : ''}${cluster.name}`;
  const outside = member ? [] : (await Readers.use(cluster, (readers) => readTopology(readers, { without }))).outside;
  const leftOut = [...without, ...outside.map(({ name }) => name)];
  const names = (member ? [member] : cluster.members.map(({ name }) => name)).filter((name) => !leftOut.includes(name));
  if (names.length === 0) {
    const finding = { expected: 'at least one', seen: 'all are left out', remedy: 'Name fewer in without=.' };
    return refusal(title, [must('A member to resize', undefined, false, finding)]);
  }
  const wanted = Object.fromEntries(names.map((name) => [name, size]));
  const { checks, facts, members } = await Readers.use(cluster, (readers) => survey(wanted, readers));
  if (anyFailed(checks)) return refusal(title, checks);

  const effects = [
    ...members.map(describeEffect),
    ...leftOut.map((name) => `${name}: left out${without.includes(name) ? '' : ', since it is not in the set'}.`),
  ];
  const changing = members.filter(needsChange);
  if (changing.length === 0) return { ...refusal(title, checks), effects };

  const changingNames = changing.map(({ name }) => name);
  const gate: Gate = {
    title,
    confirm: `${changing.map(({ name, target }) => `${name} to ${formatSize(target)}`).join(', ')}. Queries stall briefly on each in turn.`,
    probe: surveyProbe.name,
    // What was approved is these sizes, whatever `auto` would come to by then.
    args: Object.fromEntries(members.map(({ name, target }) => [name, { bytes: target }])),
    facts,
    onRefusal: 'undo',
  };
  const measure = (moment: string): Step => ({
    ...measureReads.call(`Measure disk reads ${moment}`, [], { members: changingNames, moment }),
    undo: 'not-needed',
  });
  return {
    title,
    effects,
    risk: 'Queries on a member stall briefly while its pool changes. A shrink waits for open transactions, and cannot be stopped once begun.',
    reversal: `On a failure or Cancel, the earlier size is restored on ${list(changingNames)}.`,
    checks,
    steps: [{ ...measure('before'), gate }, ...changing.map(resizeStep), measure('after')],
    always: [],
    retryGate: retryGate(changing.map(({ snapshot }) => snapshot)),
  };
}

const needsChange = ({ pool, target }: Sized): boolean =>
  pool.size !== target || (pool.persistedSize ?? target) !== target;

function resizeStep({ name: member, pool, target }: Sized): Step {
  const back = { member, from: target, to: pool.size, persist: pool.persistedSize };
  return {
    ...resize.call(`Resize ${member} to ${formatSize(target)}, then persist it`, [member], {
      member,
      from: pool.size,
      to: target,
      persist: target,
    }),
    undo: resize.call(`Return ${member} to ${formatSize(pool.size)}`, [member], back),
    cancelLeaves: `The resize under way on ${member} has to end first. Then every member returns to its earlier size.`,
  };
}

function describeEffect(member: Sized): string {
  const { name, snapshot, pool, target, memory } = member;
  const who = `${name} (${snapshot.writable ? 'primary' : 'replica'})`;
  if (!needsChange(member)) return `${who}: has ${formatSize(target)} already.`;
  const peak = (connections: number): string =>
    `${formatSize(estimatePeak(pool, target, connections))} with ${count(connections, 'connection')}`;
  const host = memory === undefined ? 'host memory unknown' : `host has ${formatSize(memory)}`;
  return `${who}: ${formatSize(pool.size)} → ${formatSize(target)}. Peak memory about ${peak(pool.usedConnections)} (the most so far) and ${peak(pool.maxConnections)} (the limit); ${host}.`;
}
