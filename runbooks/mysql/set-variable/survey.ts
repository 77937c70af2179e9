import type { Readers } from '../../../adapters/mysql/connection.js';
import { readPersisted, readStatus, readUnpersisted, readVariables } from '../../../adapters/mysql/settings.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { canPersist, nameOfVersion } from '../../../adapters/mysql/version.js';
import { must, probed, should } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import type { Check } from '../../kit/plan.js';
import type { Lines } from '../../kit/words.js';
import { IO_CAPACITIES, warnOfClamping } from '../lib/io-capacity.js';
import { nameOfRole } from '../lib/set/roles.js';
import { readTargets, type Targets } from '../lib/set/targets.js';
import { DYNAMIC, durabilityLoss, spellLike } from '../lib/variables.js';

export interface SurveyArgs extends Targets {
  name: string;
  value: string;
}

export interface Current {
  member: Snapshot;
  now: string;
  /** The wanted one, as this member will show it. */
  value: string;
  persisted: string | null;
  /** It has the wanted value persisted, and yet it booted with another. */
  clamped: boolean;
}

const RELATED = [...IO_CAPACITIES, 'open_files_limit', 'binlog_expire_logs_seconds'];

export async function survey(
  args: SurveyArgs,
  readers: Readers,
): Promise<Survey<{ changing: Current[]; effects: Lines }>> {
  const { members, checks, facts } = await readTargets(readers, args);
  const current: Current[] = [];
  for (const member of members) {
    const found = await probed('Its value can be read', member.name, async () => {
      const reader = await readers.of(member.name);
      const variables = await readVariables(reader, [args.name, ...RELATED]);
      const held = await readPersisted(reader, [args.name, ...IO_CAPACITIES]);
      const [now, persisted = null] = [variables[args.name], held[args.name]];
      const known = must('The variable exists', member.name, now !== undefined, {
        problem: 'The variable does not exist',
        expected: args.name,
        seen: `${nameOfVersion(member.version)} does not have it`,
        remedy: `Leave it out with without=${member.name}.`,
      });
      if (now === undefined) return [known];
      const value = DYNAMIC[args.name] ? args.value : spellLike(now, args.value);
      const clamped = persisted === value && now !== persisted && !(await readUnpersisted(reader)).includes(args.name);
      current.push({ member, now, value, persisted, clamped });
      facts[`${member.name}: ${args.name}`] = `${now}, persisted: ${persisted ?? 'no'}`;
      const reorders = IO_CAPACITIES.every((name) => held[name] !== null) && persisted !== args.value;
      return [
        known,
        ...checkValue(args, member.name, variables, Number((await readStatus(reader)).Threads_connected)),
        ...(IO_CAPACITIES.includes(args.name) ? [warnOfClamping(member.name, reorders)] : []),
      ];
    });
    checks.push(...found);
  }
  const loss = durabilityLoss(args.name, args.value);
  const durable = should('Commits stay durable', undefined, !loss, {
    problem: 'Commits can be lost in a crash',
    expected: `${args.name} = 1`,
    seen: `with ${args.value}, ${loss}`,
    remedy: 'Approve only if that data can be lost, or made again.',
  });
  const changing = current.filter((each) => each.now !== each.value || lacksPersisted(each));
  const effects = [current.map(describeEffect), args.without.map((left) => `${left}: left out.`)];
  return {
    checks: [...checks, ...(loss ? [durable] : [])],
    facts,
    found: { changing, effects },
    unchanged: changing.length === 0 && effects,
  };
}

const lacksPersisted = ({ member, value, persisted }: Current): boolean =>
  canPersist(member.version) && persisted !== value;

function describeEffect(current: Current): string {
  const { member, now, value } = current;
  const who = `${member.name} (${nameOfRole(member)})`;
  if (now !== value) return `${who}: ${now} → ${value}`;
  return `${who}: has ${value} already${lacksPersisted(current) ? ', and now gets it persisted.' : '.'}`;
}

/** Whether the value goes with the rest of the member's state. */
function checkValue(
  { name, value }: SurveyArgs,
  member: string,
  variables: Record<string, string>,
  connections: number,
): Check[] {
  const number = (variable: string): number => Number(variable === name ? value : variables[variable]);
  switch (name) {
    case 'innodb_io_capacity':
    case 'innodb_io_capacity_max':
      return [
        must(
          'The I/O capacity is within its maximum',
          member,
          number('innodb_io_capacity') <= number('innodb_io_capacity_max'),
          {
            problem: 'The I/O capacity would exceed its maximum',
            expected: 'innodb_io_capacity at or below innodb_io_capacity_max',
            seen: `${number('innodb_io_capacity')} against ${number('innodb_io_capacity_max')}`,
            remedy: 'Set the other one first.',
          },
        ),
      ];
    case 'max_connections':
      return [
        must('There is room for the open connections', member, number(name) > connections, {
          problem: 'More connections than that are open',
          expected: `more than the ${connections} that are open`,
          seen: value,
          remedy: 'Every new client would be turned away. Choose more.',
        }),
        must('The open-files limit covers it', member, number(name) < number('open_files_limit'), {
          problem: 'The open-files limit is too low for that',
          expected: `fewer than open_files_limit, ${variables.open_files_limit}`,
          seen: value,
          remedy: "Raise the limit of mysqld's service first, which takes a restart.",
        }),
      ];
    case 'binlog_expire_logs_seconds':
      return [
        should(
          'No binary log expires sooner',
          member,
          variables[name] !== '0' && number(name) >= Number(variables[name]),
          {
            problem: 'Binary logs will expire sooner',
            expected: `at least the current ${variables[name]}, where 0 means never`,
            seen: value,
            remedy:
              'Older logs are deleted at the next rotation, and no undo brings them back. Lagging replicas and recovery need them.',
          },
        ),
      ];
    default:
      return [];
  }
}
