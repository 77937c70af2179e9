/** Giving a server the settings that a member needs. They take a restart, which stands behind a gate. */

import type { Readers } from '../../../adapters/mysql/connection.js';
import { persistForRestart, readPersisted, type Settings } from '../../../adapters/mysql/settings.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { digest } from '../../../adapters/signer.js';
import { must, probed } from '../../kit/checks.js';
import type { Check, Facts } from '../../kit/plan.js';
import { approve, harmless, type Steps } from '../../kit/steps.js';
import { list } from '../../kit/words.js';
import { restartUnlessDone } from './actions/restart.js';
import { mysqlAction } from './engine.js';
import { checkMember, REQUIRED_SETTINGS } from './set/checks.js';
import type { Replicating } from './topology/topology.js';

/** These have to be right in the option file: persisting either cannot change them, or depends on them. */
const NOT_PERSISTABLE = ['log_bin', 'performance_schema', 'persisted_globals_load'];

export interface Fix {
  member: Snapshot;
  wanted: Record<string, string>;
  earlier: Settings;
}

/** Derived from the UUID, so that the same plan comes out each time. */
const newServerId = ({ uuid }: Snapshot): string => String(1000 + Number.parseInt(digest(uuid).slice(0, 7), 16));

export function settingsToFix(member: Snapshot, taken: Snapshot[], topology: Replicating): Record<string, string> {
  const { variables } = member;
  const wrong = Object.entries({ ...REQUIRED_SETTINGS, ...topology.settings }).filter(
    ([name, value]) => name in variables && variables[name] !== value && !NOT_PERSISTABLE.includes(name),
  );
  const unusable = [...topology.unusableServerIds, ...taken.map((other) => other.variables.server_id)];
  return {
    ...Object.fromEntries(wrong),
    ...(unusable.includes(variables.server_id) && { server_id: newServerId(member) }),
  };
}

/** Checks the newcomers as they will be once they are fixed. Of two with one server_id, the earlier keeps it. */
export async function surveySettings(
  newcomers: Snapshot[],
  settled: Snapshot[],
  options: { topology: Replicating; readers: Readers },
): Promise<{ checks: Check[]; facts: Facts; fixes: Fix[] }> {
  const fixed: Snapshot[] = [];
  const fixes: Fix[] = [];
  const checks: Check[] = [];
  for (const member of newcomers) {
    const wanted = settingsToFix(member, [...settled, ...fixed], options.topology);
    fixed.push({ ...member, variables: { ...member.variables, ...wanted } });
    if (Object.keys(wanted).length === 0) continue;
    const missing = ['PERSIST_RO_VARIABLES_ADMIN', 'SHUTDOWN'].filter((privilege) => !member.privileges.has(privilege));
    const found = await probed('Can be configured', member.name, async () => {
      fixes.push({
        member,
        wanted,
        earlier: await readPersisted(await options.readers.of(member.name), Object.keys(wanted)),
      });
      return [
        must('Can be configured and restarted', member.name, missing.length === 0, {
          problem: 'dbabot may not configure and restart it',
          expected: 'the privileges for that',
          seen: `${member.account} lacks ${missing.join(', ')}`,
          remedy: `Grant them on ${member.name}, or set these yourself and restart it: ${describeChanges({ member, wanted })}.`,
        }),
      ];
    });
    checks.push(...found);
  }
  return {
    checks: [
      ...checks,
      ...fixed.flatMap((member) => checkMember({ ...member, emptied: false }, [...settled, ...fixed])),
    ],
    facts: Object.fromEntries(fixes.map((fix) => [`${fix.member.name}: settings to change`, describeChanges(fix)])),
    fixes,
  };
}

const describeChanges = ({ member, wanted }: Omit<Fix, 'earlier'>): string =>
  Object.entries(wanted)
    .map(([name, value]) => `${name} ${member.variables[name]} → ${value}`)
    .join(', ');

export const describeFix = (fix: Fix): string => `${fix.member.name}: ${describeChanges(fix)}, and a restart.`;

export const persistSettings = mysqlAction('persist-settings', async (byMember: Record<string, Settings>, context) => {
  for (const [name, settings] of Object.entries(byMember))
    await persistForRestart((await context.lock(name))[0], settings);
  return { summary: `The settings are persisted on ${list(Object.keys(byMember))}.` };
});

export const restartForSettings = mysqlAction(
  'restart-for-settings',
  async (byMember: Record<string, Fix['wanted']>, context) => {
    for (const [name, wanted] of Object.entries(byMember)) await restartUnlessDone(name, { wanted }, context);
    return { summary: `${list(Object.keys(byMember))} came back with the new settings.` };
  },
);

/** The restart has a gate of its own. `then` says what else that approval leads to. */
export function configureSteps(fixes: Fix[], then: string): Steps {
  const names = fixes.map(({ member }) => member.name);
  const wanted = Object.fromEntries(fixes.map((fix) => [fix.member.name, fix.wanted]));
  const earlier = Object.fromEntries(fixes.map((fix) => [fix.member.name, fix.earlier]));
  const title = `Restart ${list(names)}`;
  return (
    fixes.length > 0 && [
      {
        ...persistSettings.call(`Persist the new settings on ${list(names)}`, names, wanted),
        undo: persistSettings.call('Restore the persisted settings', names, earlier),
      },
      approve({ title, confirm: `Clients of ${list(names)} are cut off. ${then}` }),
      harmless(restartForSettings.call(title, names, wanted), { checkpoint: true }),
    ]
  );
}
