import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { count, formatDuration } from '../../../adapters/units.js';
import type { Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed } from '../../checks.js';
import { duration, memberList, optionalMember } from '../../parameters.js';
import { type Runbook, refusal } from '../../runbook.js';
import { behind } from '../../steps.js';
import { retryGate, sameServers } from '../identity.js';
import { actions, switchoverSteps } from './steps.js';
import { type Cast, survey, surveyProbe } from './survey.js';

const params = z.object({
  to: optionalMember('The member to promote. Default: the best candidate.'),
  'max-pause': duration('The longest that writes may pause before the switch is given up.', {
    min: '500ms',
    max: '5min',
    default: '5s',
  }),
  without: memberList('Dead members to leave out, separated by commas.'),
});

export const switchover: Runbook<typeof params, MysqlCluster> = {
  name: 'switchover',
  engine: 'mysql',
  summary: 'Make a replica the primary, with a short write pause and no lost write.',
  example: 'to=db2 reason="kernel patch"',
  params,
  plan,
  actions,
  probes: [surveyProbe, sameServers],
};

async function plan(
  { to, without, 'max-pause': maxPauseMs }: z.output<typeof params>,
  cluster: MysqlCluster,
): Promise<Plan> {
  const { checks, facts, primary, cast } = await Readers.use(cluster, (readers) => survey({ to, without }, readers));
  const successor = cast?.candidate.name ?? to;
  const title = successor
    ? `Make ${successor} the primary of ${cluster.name}`
    : `Switch the primary of ${cluster.name}`;
  if (anyFailed(checks)) return refusal(title, checks);
  if (!cast) return { ...refusal(title, checks), effects: [`${primary?.name} is the primary already.`] };

  const pause = formatDuration(maxPauseMs);
  const gate: Gate = {
    title,
    confirm: `Writes to ${cluster.name} pause for up to ${pause}. Then ${successor} is the primary, and ${cast.primary.name} is read-only.`,
    probe: surveyProbe.name,
    args: { to: successor, without },
    facts,
    onRefusal: 'undo',
  };
  return {
    title,
    effects: [...describeEffects(cast, without), ...(cast.shellAddress ? describeShell(cast) : [])],
    risk: `Writes fail for a moment: at most ${pause}, unless a server or the worker dies just then. Applications must then reconnect to ${successor}.`,
    reversal: `Until ${successor} is promoted, any failure gives writes back to ${cast.primary.name}. After that, going back takes another switchover.`,
    checks,
    steps: behind(gate, switchoverSteps(cast, maxPauseMs, cluster)),
    always: [],
    retryGate: retryGate([cast.primary, cast.candidate, ...cast.others]),
  };
}

const describeShell = ({ primary }: Cast): string[] => [
  'This is an InnoDB ReplicaSet, so MySQL Shell makes the switch, and Router follows its metadata.',
  'Still guaranteed: one writable primary, no lost write, and a half-finished switch is finished by dbabot.',
  "Weaker through Shell: max-pause is kept by killing any query that holds Shell's global lock up, and at the last Shell itself. Once Shell has recorded the switch, a crash can only go forward." +
    (primary.semiSync.source ? ' The first writes on the new primary are asynchronous.' : ''),
];

function describeEffects({ primary, candidate, others, events }: Cast, without: string[]): string[] {
  const duties = [primary.semiSync.source && 'semi-sync', events.length > 0 && count(events.length, 'scheduled event')];
  const takesOver = duties.filter(Boolean).join(' and ');
  return [
    `${candidate.name}: replica → primary${takesOver && `, takes over ${takesOver}`}`,
    `${primary.name}: primary → read-only replica of ${candidate.name}`,
    ...others.map(({ name, channels: [channel] }) => {
      const delay = channel?.delaySeconds ? `, still delayed by ${formatDuration(channel.delaySeconds * 1000)}` : '';
      return `${name}: follows ${candidate.name}${delay}`;
    }),
    ...without.map((name) => `${name}: left out, and not repointed`),
  ];
}
