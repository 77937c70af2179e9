import { canClone } from '../../../adapters/mysql/clone.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { tryReplicationLogin } from '../../../adapters/mysql/privileges.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import type { Check } from '../../../workflows/contract.js';
import { anyFailed, must } from '../../checks.js';
import { surveyHooks } from '../../hooks.js';
import type { Findings } from '../../runbook.js';
import { type Fix, surveySettings } from '../configure.js';
import { type Copy, surveyPair } from '../copy/survey.js';
import { mysqlProbe } from '../define.js';
import { checkReplicationAccount, checkReplicationPassword } from '../replication-account.js';
import { checkShellInstalled } from '../shell/checks.js';
import { explainUnreadable, ROLE_PRIVILEGES, readMembers } from '../topology.js';

export interface SurveyArgs {
  to?: string;
  without: string[];
  throughShell: boolean;
}

export interface Cast {
  primary: Snapshot;
  copies: Copy[];
  fixes: Fix[];
  createsAccount: boolean;
}

const TO_CREATE_ACCOUNT = ['CREATE USER', 'REPLICATION SLAVE', 'GRANT OPTION'];

export async function survey(
  { to, without, throughShell }: SurveyArgs,
  readers: Readers,
): Promise<Findings & { cast?: Cast }> {
  const { cluster } = readers;
  const { members, unreadable } = await readMembers(readers, { without, privileges: ROLE_PRIVILEGES });
  const promotable = members.filter(({ name }) => cluster.members.some((it) => it.name === name && it.promotable));
  const primary = to
    ? promotable.find(({ name }) => name === to)
    : (promotable.find(({ databases }) => databases.length > 0) ?? promotable[0]);
  const others = members.filter((member) => member !== primary);
  const checks = [
    ...unreadable.map((member) => explainUnreadable(member, true)),
    must('A primary to be', to, primary !== undefined, {
      expected: 'a server that answers and may be promoted',
      seen: 'none',
      remedy: 'Pick one with to=.',
    }),
    ...members.map(checkUnattached),
  ];
  if (!primary || anyFailed(checks)) return { checks, facts: {} };

  const settings = await surveySettings([primary, ...others], [], { forShell: throughShell, readers });
  const hooks = await surveyHooks(cluster, ['restore', 'route']);
  const account = throughShell
    ? { checks: [await checkShellInstalled(cluster)], missing: false }
    : await surveyAccount(primary, readers);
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
    cast: {
      primary,
      copies: pairs.flatMap(({ copy }) => copy ?? []),
      fixes: settings.fixes,
      createsAccount: account.missing,
    },
  };
}

export const surveyProbe = mysqlProbe('create-replicaset', survey);

const checkUnattached = ({ name, channels, shell }: Snapshot): Check =>
  must('In no set yet', name, channels.length === 0 && !shell, {
    expected: 'a server that replicates from nobody',
    seen: shell ? "it is in MySQL Shell's metadata" : 'it has a replication channel',
    remedy: 'A set that exists grows with add-replica.',
  });

const checkBlank = ({ name, databases, version }: Snapshot, primary: Snapshot): Check[] => [
  must('Blank', name, databases.length === 0, {
    expected: 'no databases, since it is overwritten',
    seen: databases.join(', '),
    remedy: `Make it the primary with to=${name}, or leave it out with without=${name} and use add-replica afterwards.`,
  }),
  must('Can be cloned from the primary', name, canClone(primary.version, version), {
    expected: `the version of ${primary.name}, ${primary.version}`,
    seen: version,
    remedy: 'Install the same version on all.',
  }),
];

async function surveyAccount(primary: Snapshot, readers: Readers): Promise<{ checks: Check[]; missing: boolean }> {
  const { cluster } = readers;
  const trial =
    cluster.replication && (await tryReplicationLogin(cluster, await readers.of(primary.name), cluster.replication));
  if (trial !== 'no-account') return { checks: await checkReplicationAccount(readers, primary), missing: false };
  const lacking = TO_CREATE_ACCOUNT.filter((privilege) => !primary.privileges.has(privilege));
  const creatable = must('The replication account can be created', primary.name, lacking.length === 0, {
    expected: TO_CREATE_ACCOUNT.join(', '),
    seen: `${primary.account} lacks ${lacking.join(', ')}`,
    remedy: `Grant them for this run, or create ${cluster.replication?.user} on ${primary.name} yourself.`,
  });
  return { checks: [creatable, ...checkReplicationPassword(cluster, primary.name)], missing: true };
}
