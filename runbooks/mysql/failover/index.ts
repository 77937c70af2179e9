import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import type { Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed, list } from '../../checks.js';
import { hookCall, hooks, runHook } from '../../hooks.js';
import { memberList, optionalMember } from '../../parameters.js';
import { type Runbook, refusal } from '../../runbook.js';
import { behind, onward, type Steps } from '../../steps.js';
import { repoint } from '../actions/replication.js';
import { configureSemiSync } from '../actions/semi-sync.js';
import { verify } from '../actions/verify.js';
import { awaitEndpoint, endpointStep } from '../endpoint.js';
import { retryGate, sameServers } from '../identity.js';
import { defaultChannel } from '../joining.js';
import { shellMend } from '../shell/membership.js';
import { gather, promote, resumeReceivers, shellPromote, stopReceivers } from './actions.js';
import { donorsFor, receivedBy } from './judge.js';
import { type Cast, survey, surveyProbe } from './survey.js';

const params = z.object({
  to: optionalMember('The replica to promote. Default: the most advanced.', { destructive: true }),
  without: memberList('Replicas that are dead or broken too, separated by commas.'),
});

export const failover: Runbook<typeof params, MysqlCluster> = {
  name: 'failover',
  engine: 'mysql',
  urgent: true,
  summary: 'Promote a replica in place of a dead primary. Writes that reached no replica are lost.',
  example: 'reason="db1 lost its disks"',
  params,
  plan,
  actions: [
    ...[stopReceivers, resumeReceivers, gather, promote, shellPromote, shellMend],
    ...[repoint, configureSemiSync, verify, runHook, awaitEndpoint],
  ],
  probes: [surveyProbe, sameServers],
};

/** Only the dead primary knew whether it waited for acknowledgements. Replicas that give them suggest so. */
const looksSemiSync = ({ successor, others }: Cast): boolean =>
  [successor, ...others].some(({ semiSync }) => semiSync.replica);

const staysSemiSync = ({ successor: { semiSync }, others }: Cast): boolean =>
  semiSync.source !== undefined &&
  others.filter((other) => other.semiSync.replica).length >= (semiSync.acknowledgements ?? 1);

async function plan({ to, without }: z.output<typeof params>, cluster: MysqlCluster): Promise<Plan> {
  const { checks, facts, cast } = await Readers.use(cluster, (readers) => survey({ to, without }, readers));
  if (anyFailed(checks) || !cast) return refusal(`Fail ${cluster.name} over`, checks);

  const { dead, successor, others } = cast;
  const title = `Fail ${cluster.name} over from ${dead} to ${successor.name}`;
  const leftOut = without.filter((name) => name !== dead);
  const staysAway = cluster.hooks.fence
    ? `The fence hook keeps ${dead} away.`
    : `I have made sure that ${dead} stays away.`;
  const gate: Gate = {
    title,
    confirm: `Writes that only ${list([dead, ...leftOut])} had are lost. ${staysAway}`,
    probe: surveyProbe.name,
    args: { to: successor.name, without },
    facts,
    onRefusal: 'undo',
    preempts: true,
  };
  return {
    title,
    effects: [
      `${successor.name}: replica → primary, with all that ${list([successor, ...others].map(({ name }) => name))} received.`,
      ...others.map(({ name }) => `${name}: follows ${successor.name}.`),
      ...leftOut.map((name) => `${name}: left out, and not repointed.`),
      `${dead}: out of the set. Unless its option file has read_only=ON it comes back writable, and fence then has to be run on it.`,
      ...describeLoss(cast, leftOut),
      ...(cast.shellAddress ? ['This is an InnoDB ReplicaSet, so MySQL Shell promotes it, and Router follows.'] : []),
      `Another run that holds ${cluster.name} is stopped and abandoned.`,
    ],
    risk: `This is the one runbook that can lose acknowledged writes, and leave two writable primaries if ${dead} is not really gone.${cluster.hooks.fence ? '' : ' There is no fence hook, so approving gives your word that it stays away.'}`,
    reversal: `Until ${successor.name} is promoted, the replicas are pointed back at ${dead}. After that, nothing.`,
    checks,
    steps: behind(gate, steps(cast, leftOut.length > 0, cluster)),
    always: [],
    retryGate: retryGate([successor, ...others]),
  };
}

function describeLoss(cast: Cast, leftOut: string[]): string[] {
  const { dead, successor, others } = cast;
  const loss = `May be lost: whatever ${dead} committed beyond ${receivedBy([successor, ...others]).toString() || 'nothing'}.`;
  if (!looksSemiSync(cast)) return [`${loss} Replication is asynchronous, so that can include acknowledged writes.`];
  const exceptions = [
    `${dead} had stopped waiting for acknowledgements`,
    ...leftOut.map((name) => `only ${name} acknowledged them`),
  ];
  return [
    `${loss} Under semi-sync those were not acknowledged, unless ${exceptions.join(', or ')}.`,
    staysSemiSync(cast)
      ? `${successor.name}: asynchronous until its replicas are attached, then semi-sync with its own settings.`
      : `${successor.name}: asynchronous, since it lacks the acknowledgers or the plugin for semi-sync.`,
  ];
}

function steps(cast: Cast, leavesSomeOut: boolean, cluster: MysqlCluster): Steps {
  const { dead, successor, shellAddress: address } = cast;
  const to = successor.name;
  const others = cast.others.map(({ name }) => name);
  const all = [to, ...others];
  const donors = donorsFor(successor, cast.others).map(({ name }) => name);
  const fetching = donors.length > 0 ? `, and fetch the rest from ${list(donors)}` : '';
  const [roles, rest] = [
    { dead, to, others, finishedLater: true },
    { members: others, to, finishes: true },
  ];
  const promoting = address
    ? shellPromote.call(`Have MySQL Shell promote ${to}`, all, { ...roles, address, leavesSomeOut })
    : promote.call(`Promote ${to}`, all, roles);
  const pointing =
    others.length > 0
      ? `Point ${list(others)} at ${to}, and remove its old channel`
      : `Remove the old channel of ${to}`;
  const following = address
    ? shellMend.call(`Make sure that every replica follows ${to}, in the metadata too`, all, rest)
    : repoint.call(pointing, all, { ...rest, channel: defaultChannel(cluster) });

  return [
    cluster.hooks.fence && { ...hookCall(cluster, { hook: 'fence', member: dead }), undo: 'not-needed' },
    // Shell takes a stopped receiver for a fault, and stops them itself.
    !address && {
      ...stopReceivers.call(`Stop the receivers of ${list(all)}`, all, { dead }),
      undo: resumeReceivers.call(`Point ${list(all)} at ${dead} again`, all, { dead }),
    },
    {
      ...gather.call(`Let ${to} apply what it has received${fetching}`, [to, ...donors], { to, donors }),
      undo: 'not-needed',
    },
    { ...promoting, undo: 'point-of-no-return', promotes: [to] },
    hooks.route(cluster, to, dead),
    { ...following, ...onward },
    looksSemiSync(cast) &&
      staysSemiSync(cast) && {
        ...configureSemiSync.call(`Make ${to} semi-synchronous`, [to], { [to]: { source: true } }),
        ...onward,
      },
    { ...verify.call('Verify roles, replication and GTIDs', all, { primary: to, replicas: others }), ...onward },
    cluster.hooks.drain && { ...hookCall(cluster, { hook: 'drain', member: dead }), ...onward },
    endpointStep(cluster, successor),
  ];
}
