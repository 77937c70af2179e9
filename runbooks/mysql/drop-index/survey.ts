import type { Readers } from '../../../adapters/mysql/connection.js';
import { folded } from '../../../adapters/mysql/schema/clauses.js';
import {
  findSoleNeed,
  type Index,
  type KeyNeed,
  nameOfTable,
  readForeignKeyNeeds,
  readIndexReads,
} from '../../../adapters/mysql/schema/indexes.js';
import type { TableState } from '../../../adapters/mysql/schema/table-state.js';
import { type Findings, must } from '../../kit/checks.js';
import type { IndexFound, IndexName, Use } from '../../kit/indexes/define-drop.js';
import type { Check } from '../../kit/plan.js';
import { list, namesOf } from '../../kit/words.js';
import { TO_ALTER, withDataReaders } from '../lib/data-account.js';
import { surveyStanding } from '../lib/ddl/survey.js';

export const USE = 'row read';

export const findIndex = (indexes: Index[], name: string): Index | undefined =>
  indexes.find((each) => folded(each.name) === folded(name));

export const readUses = (of: IndexName, members: string[], readers: Readers): Promise<Use[]> =>
  Promise.all(
    members.map(async (member) => {
      const { reads, uptimeMs } = await readIndexReads(await readers.of(member), of);
      const own = reads.find(({ name }) => folded(name ?? '') === folded(of.index));
      return { member, amount: Number(own?.rows ?? 0), forMs: uptimeMs };
    }),
  );

export async function survey(
  of: IndexName & { without: string[] },
  readers: Readers,
): Promise<Findings & { found?: IndexFound }> {
  const { checks, facts, standing } = await surveyStanding(of, TO_ALTER, readers);
  if (!standing) return { checks, facts };
  const [{ paced }, members] = [standing.destination, namesOf(standing.destination.members)];
  const table = standing.states.get(paced.primary) as TableState;
  const index = findIndex(table.indexes, of.index);
  const having = [...standing.states].flatMap(([name, { indexes }]) => (findIndex(indexes, of.index) ? name : []));
  checks.push(
    must('Every member has the index, or none', undefined, [0, standing.states.size].includes(having.length), {
      problem: 'Only some members have the index',
      expected: 'the same everywhere, since the statement is replicated',
      seen: `only on ${list(having)}`,
      remedy: 'Run alter-table with a DROP INDEX clause, which changes each member on its own.',
    }),
  );
  const found = { ...paced, members, others: namesOf(table.indexes) };
  if (!index) return { checks, facts, found };

  const needs = await withDataReaders(readers.cluster, async (data) =>
    readForeignKeyNeeds(await data.of(paced.primary)),
  );
  const own = {
    name: index.name,
    definition: `${index.unique ? 'UNIQUE ' : ''}${index.name} (${index.parts.join(', ')})`,
    isHidden: !index.visible,
    isUnique: index.unique,
    uses: await readUses(of, members, readers),
  };
  return { checks: [...checks, checkSpare(index, table, needs)], facts, found: { ...found, index: own } };
}

function checkSpare(index: Index, { indexes, columns }: TableState, foreignKeys: KeyNeed[]): Check {
  const counters = columns
    .filter(({ counts }) => counts)
    .map(({ name }) => ({ ...index, columns: [name], by: `AUTO_INCREMENT on ${name}` }));
  const isSolid = ({ unique, columns: own }: Index): boolean =>
    unique && own.every((name) => columns.some((column) => column.name === name && !column.nullable));
  // Without a primary key, InnoDB takes such an index for it.
  const isKey = index.name === 'PRIMARY' || (isSolid(index) && indexes.filter(isSolid).length === 1);
  const need = findSoleNeed(index, indexes, [...foreignKeys, ...counters]);
  return must('The table can do without it', undefined, !isKey && !need, {
    problem: 'The table needs this index',
    expected: 'a secondary index that nothing depends on',
    seen: isKey ? `it is the primary key of ${nameOfTable(index)}` : `${need?.by} needs it`,
    remedy: isKey ? 'Change that with alter-table.' : 'Add another that begins with the same columns first.',
  });
}
