import { canClone } from '../../../adapters/mysql/clone.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { anyFailed, must } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import type { Check } from '../../kit/plan.js';
import { type Copy, surveyPair } from '../lib/clone/survey.js';
import { type Fix, surveySettings } from '../lib/configure.js';
import { ROLE_PRIVILEGES, readMembers } from '../lib/set/read.js';
import { explainUnreadable } from '../lib/set/unreadable.js';
import { TOPOLOGIES, topologyOf } from '../lib/topology/index.js';
import type { Replicating } from '../lib/topology/topology.js';
import { surveyTraffic } from '../lib/traffic.js';

export interface SurveyArgs {
  to?: string;
  without: string[];
  kind?: keyof typeof TOPOLOGIES;
  /** The gates of earlier releases have this in place of `kind`. */
  throughShell?: boolean;
}

export interface NewSet {
  topology: Replicating;
  primary: Snapshot;
  copies: Copy[];
  fixes: Fix[];
  createsAccount: boolean;
}

export async function survey(
  { to, without, throughShell, kind = throughShell ? 'innodb' : 'plain' }: SurveyArgs,
  readers: Readers,
): Promise<Survey<NewSet>> {
  const [{ cluster }, topology] = [readers, TOPOLOGIES[kind]];
  const { members, unreadable } = await readMembers(readers, { without, privileges: ROLE_PRIVILEGES });
  const promotable = members.filter(({ name }) => cluster.members.some((it) => it.name === name && it.promotable));
  const primary = to
    ? promotable.find(({ name }) => name === to)
    : (promotable.find(({ databases }) => databases.length > 0) ?? promotable[0]);
  const others = members.filter((member) => member !== primary);
  const checks = [
    ...unreadable.map((member) => explainUnreadable(member, true)),
    must('A primary to be', to, primary !== undefined, {
      problem: 'There is no member to make the primary',
      expected: 'a server that answers and may be promoted',
      seen: 'none',
      remedy: 'Pick one with to=.',
    }),
    ...members.map(checkUnattached),
  ];
  if (!primary || anyFailed(checks)) return { checks, facts: {} };

  const settings = await surveySettings([primary, ...others], [], { topology, readers });
  const hooks = await surveyTraffic(readers, ['restore', 'route'], { without });
  const account = await topology.checkCreate(primary, readers);
  const pairs = await Promise.all(
    others.map((other) =>
      surveyPair({ member: { ...other, errant: other.executed }, donor: primary, primary }, readers),
    ),
  );
  return {
    checks: [
      ...checks,
      ...others.flatMap((other) => checkBlank(other, primary)),
      ...[settings, hooks, account, ...pairs].flatMap((found) => found.checks),
    ],
    facts: {
      ...Object.fromEntries(members.map(({ name, uuid }) => [`${name}: server UUID`, uuid])),
      ...Object.fromEntries(
        others.map(({ name, executed }) => [`${name}: transactions`, executed.toString() || 'none']),
      ),
      ...settings.facts,
      ...hooks.facts,
    },
    chosen: { to: primary.name },
    found: {
      topology,
      primary,
      copies: pairs.flatMap(({ copy }) => copy ?? []),
      fixes: settings.fixes,
      createsAccount: account.createsAccount,
    },
  };
}

function checkUnattached(member: Snapshot): Check {
  const { record } = topologyOf([member]);
  return must('In no set yet', member.name, member.channels.length === 0 && !record, {
    problem: 'It is in a set already',
    expected: 'a server that replicates from nobody',
    seen: record ? `it is in ${record.name}` : 'it has a replication channel',
    remedy: 'A set that exists grows with add-replica.',
  });
}

const checkBlank = ({ name, databases, version }: Snapshot, primary: Snapshot): Check[] => [
  must('Blank', name, databases.length === 0, {
    problem: 'It is not blank',
    expected: 'no databases, since it is overwritten',
    seen: databases.join(', '),
    remedy: `Make it the primary with to=${name}, or leave it out with without=${name} and use add-replica afterwards.`,
  }),
  must('Can be cloned from the primary', name, canClone(primary.version, version), {
    problem: 'It cannot be cloned from the primary',
    expected: `the version of ${primary.name}, ${primary.version}`,
    seen: version,
    remedy: 'Install the same version on all.',
  }),
];
