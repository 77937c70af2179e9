import type { Readers } from '../../../../adapters/mysql/connection.js';
import { type Findings, must, together } from '../../../kit/checks.js';
import type { Survey } from '../../../kit/define.js';
import { param } from '../../../kit/parameters.js';
import { checkEndpoint } from '../endpoint.js';
import { mysqlProbe } from '../engine.js';
import type { HoldArgs } from '../proxysql/hold-args.js';
import { foresee } from '../proxysql/stragglers.js';
import { proxiesOf } from '../proxysql/views.js';
import { ROLE_PRIVILEGES, readSet } from '../set/read.js';
import { roleFacts } from '../set/targets.js';
import { topologyIn } from '../topology/index.js';
import type { HandOver, Succession } from '../topology/topology.js';
import { surveyTraffic } from '../traffic.js';
import { checkAllLeftOut } from './live-checks.js';

export interface SwitchoverArgs extends Pick<HoldArgs, 'stragglers'> {
  to?: string;
  without: string[];
  'max-pause'?: number;
}

export interface Switchover extends Succession, ReturnType<HandOver> {
  pause: HoldArgs;
  /** What the proxies believe, and whether their hold will be free of errors. */
  forecast: string[];
}

export const DEFAULT_PAUSE_MS = 5000;

export const stragglersParam = param
  .choice('With ProxySQL: whether a session that outlasts the hold ends the run, or is cut off. Default: abort.', [
    'abort',
    'fail',
  ])
  .optional();

const PRIVILEGES = [...ROLE_PRIVILEGES, 'XA_RECOVER_ADMIN'];

/** Everything that a switchover reads before it acts: once for the plan, and again when the lock is held. */
export async function surveySwitchover(args: SwitchoverArgs, readers: Readers): Promise<Survey<Switchover> & Findings> {
  const [{ to, without }, { cluster }] = [args, readers];
  const [set, leftOut] = await Promise.all([
    readSet(readers, { without, privileges: PRIVILEGES }),
    checkAllLeftOut(readers, without),
  ]);
  const { members, primary, replicas } = set;
  const topology = topologyIn(cluster, members);
  const versions = Object.fromEntries(members.map(({ name, version }) => [`${name}: version`, version]));
  const general = together(
    { checks: [...topology.checkHealth(set), ...leftOut], facts: { ...roleFacts(members), ...versions } },
    await topology.survey(set, readers),
    await surveyTraffic(readers, ['drain', 'restore', 'route'], { without, primary: primary?.name }),
  );
  if (!primary) return general;
  if (to === primary.name) return { ...general, unchanged: `${to} is the primary already.` };

  const candidate = to
    ? replicas.find(({ name }) => name === to)
    : topology.rankCandidates(primary, replicas, cluster)[0];
  if (!candidate) {
    const noCandidate = must('A candidate', to, false, {
      problem: 'There is no candidate',
      expected: 'a readable replica to promote',
      seen: to && without.includes(to) ? `${to} is left out with without=` : 'none',
      remedy: 'Pick a healthy replica with to=.',
    });
    return { ...general, checks: [...general.checks, noCandidate] };
  }

  const roles = { primary, candidate, others: replicas.filter((replica) => replica !== candidate), without };
  const pause = pauseOf(args, proxiesOf(cluster, without));
  const [{ handOver, ...own }, hold, endpoint] = await Promise.all([
    topology.surveyHandover(roles, set, readers),
    foresee(pause, primary.name, readers),
    checkEndpoint(cluster, primary),
  ]);
  return {
    ...together(general, own, { checks: [...hold.checks, ...endpoint], facts: {} }),
    found: handOver && { ...roles, ...handOver(pause), pause, forecast: hold.effects },
    chosen: { to: candidate.name },
  };
}

export const switchoverProbe = mysqlProbe('switchover', surveySwitchover);

const pauseOf = (
  { 'max-pause': maxPauseMs = DEFAULT_PAUSE_MS, stragglers }: SwitchoverArgs,
  proxies: string[],
): HoldArgs => (proxies.length > 0 ? { maxPauseMs, proxies, stragglers } : { maxPauseMs });
