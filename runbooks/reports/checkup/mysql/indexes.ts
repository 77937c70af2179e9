import type { Readers } from '../../../../adapters/mysql/connection.js';
import type { Counter } from '../../../../adapters/mysql/schema/counters.js';
import {
  findSoleNeed,
  type Index,
  nameOfTable,
  readForeignKeyNeeds,
  readIndexes,
  readIndexReads,
  type Table,
} from '../../../../adapters/mysql/schema/indexes.js';
import { namesOf } from '../../../kit/words.js';
import type { Indexes, IndexInfo } from '../indexes.js';
import { orUnseen, Unseen } from '../rule.js';

function byTable<Item extends Table>(items: Item[]): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) groups.get(nameOfTable(item))?.push(item) ?? groups.set(nameOfTable(item), [item]);
  return groups;
}

/** The indexes that this member has, with their uses on all. */
export async function readAllIndexes(member: string, counters: Counter[], readers: Readers): Promise<Indexes> {
  const reader = await readers.of(member);
  if (reader.isMariadb) throw new Error("dbabot does not read MariaDB's indexes");
  const needs = byTable([
    ...(await readForeignKeyNeeds(reader)),
    ...counters.map((counter) => ({ ...counter, columns: [counter.column], by: 'AUTO_INCREMENT' })),
  ]);
  const counts = await orUnseen(
    Promise.all(namesOf(readers.cluster.members).map(async (name) => readIndexReads(await readers.of(name)))),
  );
  const reads = byTable(counts instanceof Unseen ? [] : counts.flatMap((each) => each.reads));
  const infoOf = (index: Index, _: number, all: Index[]): IndexInfo => ({
    name: index.name,
    parts: index.parts,
    unique: index.unique,
    isPlain: index.type === 'BTREE' && index.visible,
    isNeeded: index.name === 'PRIMARY' || Boolean(findSoleNeed(index, all, needs.get(nameOfTable(index)) ?? [])),
    uses: (reads.get(nameOfTable(index)) ?? []).reduce(
      (sum, it) => sum + (it.name === index.name ? Number(it.rows) : 0),
      0,
    ),
    countedMs: counts instanceof Unseen ? 0 : Math.min(...counts.map(({ uptimeMs }) => uptimeMs)),
  });
  return {
    param: 'table',
    tables: [...byTable(await readIndexes(reader))].map(([name, indexes]) => ({ name, indexes: indexes.map(infoOf) })),
    uncounted: counts instanceof Unseen ? counts : undefined,
  };
}
