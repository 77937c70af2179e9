import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import {
  readBoot,
  readPersisted,
  readUnpersisted,
  readVariables,
  type Settings,
} from '../../../adapters/mysql/settings.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { canPersist, nameOfVersion } from '../../../adapters/mysql/version.js';
import { formatSize } from '../../../adapters/units.js';
import { anyFailed, must, probed, should } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import type { Check, Recheck } from '../../kit/plan.js';
import type { Turns } from '../../kit/upgrade.js';
import { isDue } from '../../kit/upgrade.js';
import { list, namesOf } from '../../kit/words.js';
import type { Values } from '../lib/actions/variables.js';
import { ROLE_PRIVILEGES, readSet } from '../lib/set/read.js';
import type { ReplicaSet } from '../lib/set/set.js';
import { roleFacts } from '../lib/set/targets.js';
import { checkAllLeftOut } from '../lib/switchover/live-checks.js';
import { type Switchover, type SwitchoverArgs, surveySwitchover } from '../lib/switchover/survey.js';
import { topologyIn } from '../lib/topology/index.js';
import { surveyTraffic } from '../lib/traffic.js';
import { checkVersionOrder, handOverProbe, withoutVersions } from './versions.js';

export interface SurveyArgs extends SwitchoverArgs, Turns {
  settings?: Values;
}

export interface Turn {
  name: string;
  version: string;
  now: Values;
  persisted: Settings;
  /** The member's own clock. */
  lookedAt: number;
}

export interface RollingRestart {
  primary: string;
  /** Set if the primary is restarted too. `recheck` is what the gate before it checks. */
  handOver?: { switchover: Switchover; recheck: Recheck };
  /** The primary's is the last. */
  turns: Turn[];
}

const POOL = ['innodb_buffer_pool_size', 'innodb_buffer_pool_chunk_size', 'innodb_buffer_pool_instances'];
/** The run sets the first two itself. The rest are commands rather than settings. */
const KEPT_ANYWAY = /^(read_only|super_read_only|gtid_purged|innodb_buffer_pool_(dump|load)_now)$/;

export async function survey(args: SurveyArgs, readers: Readers): Promise<Survey<RollingRestart>> {
  const [{ to, without, settings = {}, stragglers }, { cluster }] = [args, readers];
  const set = await readSet(readers, { without, privileges: ROLE_PRIVILEGES });
  const [{ primary, replicas }, topology] = [set, topologyIn(cluster)];
  const hooks = await surveyTraffic(readers, ['drain', 'restore', 'stop', 'start'], {
    without,
    primary: primary?.name,
  });
  const handing = { to, without, stragglers, 'max-pause': args['max-pause'] };
  const switching = primary && isDue(primary, args) ? await surveySwitchover(handing, readers) : undefined;
  const leftOut = switching ? [] : await checkAllLeftOut(readers, without);
  const checks = [...(switching?.checks ?? topology.checkHealth(set)), ...leftOut, ...checkRequest(args, set, cluster)];
  checks.push(
    ...hooks.checks.filter(
      ({ title, member }) => !checks.some((other) => other.title === title && other.member === member),
    ),
  );
  const facts = { ...(switching?.facts ?? roleFacts(set.members)), ...hooks.facts };
  if (switching?.unchanged && !anyFailed(checks)) {
    const finding = { expected: 'a replica', seen: `${to} is the primary`, remedy: 'Name another member with to=.' };
    checks.push(
      must('A member to hand over to', to, false, { problem: 'There is no member to hand over to', ...finding }),
    );
  }
  const switchover = switching?.found;
  if (!primary || (switching && !switchover)) return { checks, facts };

  const turns: Turn[] = [];
  // The candidate goes first, so that it has longest to warm up.
  const due = [...(switchover ? [switchover.candidate, ...switchover.others] : replicas), primary].filter((member) =>
    isDue(member, args),
  );
  for (const member of due) {
    const { name } = member;
    const found = await probed('Can be restarted', name, async () => {
      const reader = await readers.of(name);
      const now = await readVariables(reader, [...Object.keys(settings), ...POOL]);
      const persisted = await readPersisted(reader, Object.keys(settings));
      turns.push({ name, version: member.version, now, persisted, lookedAt: (await readBoot(reader)).now });
      for (const variable of Object.keys(settings))
        facts[`${name}: ${variable}`] = `${now[variable]}, persisted: ${persisted[variable] ?? 'no'}`;
      return [...checkMember(member, await readUnpersisted(reader), cluster), ...checkSettings(member, settings, now)];
    });
    checks.push(...found);
  }
  const handOver = switchover && {
    switchover,
    recheck: handOverProbe.expects({ ...handing, to: switchover.candidate.name }, withoutVersions(switching.facts)),
  };
  return {
    checks: [...checks, ...topology.restart.checkSpare(set), ...checkVersionOrder(due, set, args.version)],
    facts,
    chosen: { to: switchover?.candidate.name },
    found: { primary: primary.name, handOver, turns },
    unchanged: due.length === 0 && `${args.member ?? 'Every member'} has version ${args.version} already.`,
  };
}

function checkRequest({ member, version }: Turns, { members }: ReplicaSet, cluster: MysqlCluster): Check[] {
  const [{ hooks, name }, topology] = [cluster, topologyIn(cluster)];
  const need = version
    ? 'install the version'
    : topology.restart.needsHooks && `a ${topology.name} is restarted through`;
  const checks = [
    must('It is in the set, and takes part', member, member === undefined || namesOf(members).includes(member), {
      problem: 'It is outside the set, left out or down',
      expected: 'a member that can be read',
      seen: 'one that is outside the set, left out or down',
      remedy: 'Name another with member=.',
    }),
    must('Hooks for its hosts', undefined, !hooks.stop === !hooks.start && (!need || hooks.stop !== undefined), {
      problem: 'The stop or the start hook is missing',
      expected: need ? `stop and start, which ${need}` : 'both stop and start, or neither',
      seen: 'not both',
      remedy: `Add them under clusters.${name}.hooks.`,
    }),
  ];
  return checks.filter(({ status }) => status !== 'pass');
}

function checkMember(
  { name, account, privileges, version }: Snapshot,
  unpersisted: string[],
  { hooks }: MysqlCluster,
): Check[] {
  const missing = [
    ...(canPersist(version) ? ['PERSIST_RO_VARIABLES_ADMIN'] : []),
    ...(hooks.stop ? [] : ['SHUTDOWN']),
  ].filter((privilege) => !privileges.has(privilege));
  const forgotten = unpersisted.filter((variable) => !KEPT_ANYWAY.test(variable));
  const semiSync = forgotten.filter((variable) => variable.startsWith('rpl_semi_sync'));
  const others = forgotten.filter((variable) => !semiSync.includes(variable));
  return [
    must('May be restarted', name, missing.length === 0, {
      problem: 'dbabot may not restart it',
      expected: 'the privileges for that',
      seen: `${account} lacks ${missing.join(', ')}`,
      remedy: 'Grant them on the primary.',
    }),
    must('Semi-sync survives a restart', name, semiSync.length === 0, {
      problem: 'A restart would undo its semi-sync settings',
      expected: 'settings that are persisted',
      seen: `${list(semiSync)} set only for now`,
      remedy: 'Without them, writes could wait for an acknowledgement that never comes. Use SET PERSIST.',
    }),
    should('Its other settings survive a restart', name, others.length === 0, {
      problem: 'A restart would undo some of its settings',
      expected: 'settings that are persisted',
      seen: `${list(others)} set only for now`,
      remedy: 'They go back to what the option file says.',
    }),
  ];
}

/** The server would start with other values than those asked for, or with a larger pool. */
function checkSettings({ name, version }: Snapshot, settings: Values, now: Values): Check[] {
  const number = (variable: string): number => Number(settings[variable] ?? now[variable]);
  const [size, chunk, instances] = POOL.map(number) as [number, number, number];
  const unknown = Object.keys(settings).filter((variable) => now[variable] === undefined);
  const cleaners = Number(settings.innodb_page_cleaners ?? 1);
  const divides =
    !settings.innodb_buffer_pool_instances ||
    ((instances === 1 || size >= 1024 ** 3) && size % (chunk * instances) === 0);
  if (Object.keys(settings).length === 0) return [];
  if (!canPersist(version)) {
    const remedy = 'Write them into its option file, and restart without settings=.';
    return [
      must('It can persist settings', name, false, {
        problem: 'It cannot persist settings',
        expected: 'SET PERSIST',
        seen: nameOfVersion(version),
        remedy,
      }),
    ];
  }
  return [
    must('It has these variables', name, unknown.length === 0, {
      problem: 'It lacks a variable',
      expected: 'every one',
      seen: `no ${list(unknown)}`,
      remedy: 'A server does not start with a setting that its build lacks.',
    }),
    must('The pool divides into its instances', name, divides, {
      problem: 'The pool would not divide into its instances',
      expected: `at least 1 GB, in multiples of ${formatSize(chunk * instances)}`,
      seen: formatSize(size),
      remedy: 'The server would ignore the number, or round its pool up. Use resize-buffer-pool first.',
    }),
    must('No more page cleaners than pool instances', name, cleaners <= instances, {
      problem: 'There would be more page cleaners than pool instances',
      expected: `at most ${instances}`,
      seen: String(cleaners),
      remedy: 'Ask for fewer, or for more instances too.',
    }),
  ];
}
