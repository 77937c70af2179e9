import { sentenceOf } from '../../../adapters/errors.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { setSemiSync } from '../../../adapters/mysql/semi-sync.js';
import { ensureFenced, ensureOpen } from '../../../adapters/mysql/write-mode.js';
import type { ActionContext } from '../../kit/action.js';
import { must } from '../../kit/checks.js';
import { hookTitle, invokeHook } from '../../kit/hooks.js';
import type { Check } from '../../kit/plan.js';
import { aimReceiver, follow } from '../lib/actions/replication.js';
import { finishPromotion } from '../lib/actions/roles.js';
import { describeFollower } from '../lib/actions/verify.js';
import { type MysqlContext, withMysql } from '../lib/engine.js';
import { defaultChannel } from '../lib/joining.js';
import { membersAmong } from '../lib/proxysql/views.js';
import { sourceOf } from '../lib/set/membership.js';
import { arrange, readMembers } from '../lib/set/read.js';
import type { Readings } from '../lib/set/set.js';
import { explainUnreadable, isSilence } from '../lib/set/unreadable.js';
import { checkWriter } from '../lib/topology/galera/checks.js';
import { topologyIn } from '../lib/topology/index.js';
import { judge, type Verdict } from './judge.js';
import type { Move } from './move.js';
import { checkPeers, findAstray, proxyMoves } from './proxies.js';

export interface RescueOptions {
  primary?: string;
  without: string[];
}

export interface Diagnosis {
  /** Why there can be no rescue. */
  problems: Check[];
  primary?: string;
  why?: string;
  members: string[];
  /** Empty when there is nothing to do. */
  steps: string[];
}

export const diagnose = (cluster: MysqlCluster, options: RescueOptions): Promise<Diagnosis> =>
  Readers.use(cluster, async (readers) => (await survey(readers, options)).diagnosis);

/** Returns what failed after writes were given back. Throws if they were not. */
export function rescue(confirmed: Diagnosis, options: RescueOptions, context: ActionContext): Promise<string[]> {
  const carryOut = async (locking: MysqlContext): Promise<string[]> => {
    // The locks end whatever a lost worker had on its way, so only what is read after them can be relied on.
    await locking.lock(...confirmed.members);
    const { diagnosis, moves } = await survey(locking.readers, options);
    if (JSON.stringify(diagnosis) !== JSON.stringify(confirmed))
      throw new Error('The set has changed since it was shown, so nothing was done. Run the command again.');
    const failures: string[] = [];
    for (const { title, vital, make } of moves) {
      context.progress({ text: title });
      await make(locking).catch((error: unknown) => {
        if (vital) throw error;
        failures.push(`${title}: ${sentenceOf(error)}`);
      });
    }
    return failures;
  };
  return withMysql(context, carryOut, { rescuing: true });
}

async function survey(readers: Readers, options: RescueOptions): Promise<{ diagnosis: Diagnosis; moves: Move[] }> {
  const { cluster } = readers;
  const readings = await readMembers(readers);
  const set = await arrange(readers, readings);
  const [{ members, unreadable }, { record, peers }] = [set, topologyIn(cluster, set.members)];
  const names = members.map(({ name }) => name);
  const astray = await findAstray(readers, options.without);
  // Where channels do not decide the roles, only the proxies are dbabot's to mend.
  if (set.primary && (peers || (record && astray(set.primary.name).length > 0))) {
    const { name: primary } = set.primary;
    const moves = proxyMoves(astray(primary), primary);
    const why = peers ? 'the proxies have it as their writer' : 'it is the one writable member';
    const problems = peers ? await checkPeers(readers, primary, options) : [];
    if (problems.length > 0) return { diagnosis: { problems, members: [], steps: [] }, moves: [] };
    return { diagnosis: { problems, primary, why, members: [], steps: moves.map(({ title }) => title) }, moves };
  }
  if (peers) return { diagnosis: { problems: [checkWriter(false)], members: [], steps: [] }, moves: [] };
  const problems = [
    ...unreadable.filter(({ name }) => !options.without.includes(name)).map(explainSilence),
    ...membersAmong(options.without, cluster).map((name) => checkLeftOut(name, readings, cluster)),
    ...members.map(({ name, channels }) =>
      must('One channel at most', name, channels.length <= 1, {
        problem: 'It has several channels',
        expected: 'one source',
        seen: `${channels.length} channels`,
        remedy: 'dbabot does not handle multi-source replication.',
      }),
    ),
    must('Not an InnoDB ReplicaSet', undefined, !record, {
      problem: 'It is an InnoDB ReplicaSet',
      expected: 'a set whose roles are its servers to decide',
      seen: record?.name ?? '',
      remedy: 'Start a worker and Temporal, which finish the switch, or repair the set with MySQL Shell.',
    }),
  ].filter(({ status }) => status === 'fail');
  if (problems.length > 0) return { diagnosis: { problems, members: names, steps: [] }, moves: [] };

  const verdict = judge(members, cluster, options.primary);
  if (!('primary' in verdict)) return { diagnosis: { problems: [verdict], members: names, steps: [] }, moves: [] };
  const moves = movesFor(verdict, astray(verdict.primary.name), cluster);
  const steps = moves.map(({ title }) => title);
  return { diagnosis: { problems, primary: verdict.primary.name, why: verdict.why, members: names, steps }, moves };
}

function explainSilence(member: Readings['unreadable'][number]): Check {
  const check = explainUnreadable(member, false);
  const remedy = `Bring ${member.name} back. If it is only a replica, or another member is writable, leave it out with --without ${member.name}.`;
  return isSilence(member.error) ? { ...check, remedy } : check;
}

/**
 * Both ends of a switchover have a follower, so a member that has none cannot have been promoted by one. And where
 * another member is writable already, the rescue opens nothing beside the one that is left out.
 */
function checkLeftOut(name: string, { members, unreadable }: Readings, cluster: MysqlCluster): Check {
  const silent = unreadable.some((member) => member.name === name && isSilence(member.error));
  const followed = members.some(({ channels }) => channels.some((it) => sourceOf(it, members, cluster) === name));
  return must('Safe to leave out', name, silent && (!followed || members.some(({ writable }) => writable)), {
    problem: 'It is not safe to leave out',
    expected: 'a replica that does not answer',
    seen: silent ? 'another member replicates from it, so it may be the writable one' : 'it answers',
    remedy: silent ? `Bring ${name} back. If it is gone for good, run failover.` : 'Do not leave it out.',
  });
}

function movesFor({ primary, former, partner, strays }: Verdict, proxies: string[], cluster: MysqlCluster): Move[] {
  const { name: to, writable, channels, semiSync } = primary;
  if (writable && channels.length === 0 && strays.length === 0) return proxyMoves(proxies, to);
  type Locked = Awaited<ReturnType<MysqlContext['lock']>>[number];
  const on = (
    name: string,
    title: string,
    work: (member: Locked, context: MysqlContext) => Promise<unknown>,
  ): Move => ({
    title,
    make: async (context) => work((await context.lock(name))[0], context),
  });
  const hook = (name: 'route' | 'restore', member: string, previous?: string): Move | undefined =>
    cluster.hooks[name] && {
      title: hookTitle(cluster, name, member),
      make: (context) => invokeHook({ hook: name, member, previous }, context),
    };

  const moves = [
    ...strays
      .filter((member) => member.writable)
      .map(({ name }) => ({ ...on(name, `Make ${name} read-only`, ensureFenced), vital: true })),
    // A write that reached an acknowledger by way of another member would never be acknowledged.
    ...(semiSync.source && !writable ? strays : []).map(({ name }) =>
      on(name, `Point the IO thread of ${name} at ${to}`, (member, context) => aimReceiver(member, to, context)),
    ),
    !writable && { ...on(to, `Make ${to} writable`, ensureOpen), vital: true },
    ...proxyMoves(proxies, to),
    hook('route', to, partner?.name),
    channels.length > 0 && on(to, `Remove the channel of ${to}`, finishPromotion),
    // Its applier would otherwise wait for acknowledgements itself.
    partner?.semiSync.source &&
      on(partner.name, `Turn the semi-sync source off on ${partner.name}`, (it) => setSemiSync(it, { source: false })),
    ...strays.map(({ name }) =>
      on(name, `Let ${name} replicate from ${to}`, async (member, context) => {
        await follow(name, { to, channel: defaultChannel(cluster) }, context);
        await describeFollower(member, await context.readers.of(to));
      }),
    ),
    former && hook('restore', former.name),
  ];
  return moves.filter((move): move is Move => Boolean(move));
}
