import { z } from 'zod';
import type { CloneSettings } from '../../../adapters/mysql/clone.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { formatDuration, parseSize } from '../../../adapters/units.js';
import type { Gate, Plan, Step } from '../../../workflows/contract.js';
import { anyFailed } from '../../checks.js';
import { optionalMember, optionalParameter, requiredMember } from '../../parameters.js';
import { type Runbook, refusal } from '../../runbook.js';
import { configureSemiSync } from '../actions/semi-sync.js';
import { retryGate, sameServers } from '../identity.js';
import { awaitCaughtUp, installPlugin, putBack, rejoinCopy, restoreCloneSettings, takeOut } from './actions.js';
import { clone } from './clone.js';
import { diagnose } from './judge.js';
import { type Cast, survey, surveyProbe } from './survey.js';

const within = (value: number, least: number, most: number): number | undefined =>
  value >= least && value <= most ? value : undefined;

const params = z.object({
  member: requiredMember('The member to wipe and rebuild.'),
  donor: optionalMember('The member to copy from. Default: a healthy replica, or else the primary.'),
  bandwidth: optionalParameter(
    { kind: 'size', description: 'The most to copy in a second, such as 100M. Default: no limit.' },
    'bytes a second with their unit, from 1M to 1T',
    (text) => within(Math.floor((parseSize(text.replace(/\s*\/\s*s$/i, '')) ?? 0) / 1024 ** 2), 1, 1024 ** 2),
  ),
  concurrency: optionalParameter(
    { kind: 'number', description: 'How many threads copy. Default: MySQL tunes it.' },
    'a whole number from 1 to 128',
    (text) => (/^\d+$/.test(text) ? within(Number(text), 1, 128) : undefined),
  ),
  compress: optionalParameter(
    { kind: 'yes|no', description: 'Compress on the network, which pays only on slow links. Default: no.' },
    'yes or no',
    (text) => z.stringbool().safeParse(text).data,
  ),
});

type Params = z.output<typeof params>;

export const rebuildReplica: Runbook<typeof params, MysqlCluster> = {
  name: 'rebuild-replica',
  engine: 'mysql',
  summary: 'Wipe a broken replica, clone a healthy member onto it, and let it catch up.',
  example: 'member=db3',
  params,
  plan,
  actions: [installPlugin, configureSemiSync, takeOut, putBack, clone, rejoinCopy, awaitCaughtUp, restoreCloneSettings],
  probes: [surveyProbe, sameServers],
};

async function plan(given: Params, cluster: MysqlCluster): Promise<Plan> {
  const name = given.member;
  const title = `Wipe and rebuild ${name} in ${cluster.name}`;
  const { checks, facts, cast } = await Readers.use(cluster, (readers) => survey(given, readers));
  if (anyFailed(checks) || !cast) return refusal(title, checks);

  const { member, donor, primary, channel, dropsSemiSync } = cast;
  const lost = member.errant?.isEmpty ? '' : `, with transactions that exist nowhere else: ${member.errant}`;
  const delayMs = Number(channel.options.SOURCE_DELAY ?? 0) * 1000;
  const gate: Gate = {
    title,
    confirm: `All data on ${name} is erased${lost}.`,
    probe: surveyProbe.name,
    args: { member: name, donor: donor.name },
    facts,
    onRefusal: 'undo',
  };
  const restore = { member: name, settings: member.traits.settings };
  return {
    title,
    effects: [
      diagnose(member, primary),
      `${name}: wiped${lost}. It is copied from ${donor.name}, restarts, and follows ${primary.name}.`,
      ...(delayMs > 0 ? [`${name} keeps its delay of ${formatDuration(delayMs)}, but starts from today's data.`] : []),
      ...(dropsSemiSync
        ? [`${primary.name}: asynchronous until the rebuild ends, since commits would wait for ${name}.`]
        : []),
    ],
    risk: `${name} serves no reads until the end, and ${donor.name} is slower while it is copied. dbabot cannot see free disk space.`,
    reversal: `Until the wipe, everything but making ${name} read-only and installing the clone plugin. After it, nothing.`,
    checks,
    steps: steps(cast, given).map((step, index) => (index === 0 ? { ...step, gate } : step)),
    always: [
      { ...restoreCloneSettings.call(`Put the clone settings of ${name} back`, [name], restore), undo: 'not-needed' },
    ],
    retryGate: retryGate([member, donor, primary]),
  };
}

function steps({ member, donor, primary, channel, previousClone, dropsSemiSync }: Cast, given: Params): Step[] {
  const { name, channels, semiSync } = member;
  const pair = { member: name, primary: primary.name };
  const setSemiSync = (title: string, source: boolean): ReturnType<typeof configureSemiSync.call> =>
    configureSemiSync.call(title, [primary.name], { [primary.name]: { source } });
  const restoreSemiSync = setSemiSync(`Make ${primary.name} semi-synchronous again`, true);
  const threads = {
    member: name,
    receivers: channels.filter(({ receiver }) => receiver !== 'stopped').map((each) => each.name),
    appliers: channels.filter(({ applier }) => applier === 'running').map((each) => each.name),
  };
  // Whatever was set without being persisted is lost in the restart, and as a source the member would stall itself.
  const ownSemiSync = { ...(semiSync.replica && { replica: true }), ...(semiSync.source && { source: false }) };
  const cloneArgs = {
    ...pair,
    uuid: member.uuid,
    donor: donor.name,
    errant: String(member.errant),
    previousClone,
    settings: settingsOf(given),
  };

  const all: (Step | false)[] = [
    ...[donor, member].map(
      (each): Step | false =>
        !each.traits.plugins.includes('clone') && {
          ...installPlugin.call(`Install the clone plugin on ${each.name}`, [each.name], {
            member: each.name,
            fenced: each.fenced,
          }),
          undo: 'not-needed',
        },
    ),
    dropsSemiSync && { ...setSemiSync(`Make ${primary.name} asynchronous`, false), undo: restoreSemiSync },
    {
      ...takeOut.call(`Make ${name} read-only and stop its replication`, [name], { member: name }),
      undo: putBack.call(`Start replication on ${name} again`, [name], threads),
    },
    {
      ...clone.call(`Wipe ${name} and clone ${donor.name} onto it`, [name], cloneArgs),
      undo: 'point-of-no-return',
      cancelLeaves: `The clone is killed, which leaves ${name} empty and read-only. The run then waits for Retry or Abandon.`,
    },
    {
      ...rejoinCopy.call(`Point ${name} at ${primary.name}`, [name], { ...pair, channel, semiSync: ownSemiSync }),
      undo: 'not-needed',
    },
    {
      ...awaitCaughtUp.call(`Let ${name} catch up, and verify it`, [name], pair),
      undo: 'not-needed',
      cancelLeaves: `${name} keeps its copy and goes on catching up. The run then waits for Retry or Abandon.`,
    },
    dropsSemiSync && { ...restoreSemiSync, undo: 'not-needed', restoresService: true },
  ];
  return all.filter((step) => step !== false);
}

const settingsOf = ({ bandwidth, concurrency, compress }: Params): CloneSettings => ({
  clone_max_data_bandwidth: bandwidth ?? 0,
  clone_enable_compression: Number(compress ?? false),
  ...(concurrency && { clone_autotune_concurrency: 0, clone_max_concurrency: concurrency }),
});
