/** The part of `verify-data` that is the same for every engine. */

import type { Action } from '../action.js';
import { anyFailed, must } from '../checks.js';
import { defineRunbook, type Survey } from '../define.js';
import type { ClusterReaders, Engine } from '../engine.js';
import { didYouMean } from '../nearest.js';
import { param } from '../parameters.js';
import type { Check, Facts } from '../plan.js';
import type { Runbook } from '../runbook.js';
import { harmless } from '../steps.js';
import { list, some } from '../words.js';

export interface Comparison {
  primary: string;
  replicas: string[];
  databases: string[];
  table?: string;
}

export interface Comparable {
  checks: Check[];
  facts: Facts;
  /** One for each set, with every database that any of its members has. */
  sets: Comparison[];
}

interface Comparer<Connections> {
  survey(without: string[], readers: Connections): Promise<Comparable>;
  listTables(member: string, db: string, readers: Connections): Promise<string[]>;
  compare: Action<Comparison>;
  risk: string;
}

/** A step that is cut off begins again, so there are several. But the plan has to stay small. */
const MOST_STEPS = 20;

export const defineVerifyData = <Connections extends ClusterReaders>(
  engine: Engine<Connections>,
  comparer: Comparer<Connections>,
): Runbook =>
  defineRunbook({
    name: 'verify-data',
    engine,
    readsOnly: true,
    yields: true,
    summary: "Compare every member's data with the primary's, and name what differs. It writes nothing.",
    example: 'db=shop table=orders',
    params: {
      db: param.string("Only this database. Default: all but the server's own.").optional(),
      table: param.string('Only this table or collection, with db= or as db.table.').optional(),
      without: param.members('Members to leave out, separated by commas.'),
    },
    refine({ db, table }, refuse) {
      if (db !== undefined || table === undefined) return undefined;
      const [, named, rest] = /^([^.]+)\.(.+)$/.exec(table) ?? [];
      return named ? { db: named, table: rest } : refuse('table', 'db= beside it, or a name such as shop.orders');
    },
    survey: (scope, readers) => survey(scope, comparer, readers),
    title: ({ db, table }, { name }) => `Verify ${db ? `${db}${table ? `.${table}` : ''} in` : 'the data of'} ${name}`,
    describe: (sets, _, { name }) => ({
      effects: sets.map(
        (set) => `${describeScope(set)}: compared between ${set.primary}, the primary, and ${list(set.replicas)}.`,
      ),
      confirm: 'Every member reads all of that data.',
      risk: `${comparer.risk} Other runs on ${name} wait meanwhile.`,
      reversal: 'Nothing is written.',
    }),
    steps: (sets) =>
      sets
        .flatMap((set) => inParts(set, Math.ceil(MOST_STEPS / sets.length)))
        .map((part) =>
          harmless(comparer.compare.call(`Compare ${describeScope(part)}`, [part.primary, ...part.replicas], part), {
            lengthy: 'restarts',
            checkpoint: true,
            stands: false,
          }),
        ),
    actions: [comparer.compare],
  });

export const describeScope = ({ databases, table }: Comparison): string =>
  table ? `${databases}.${table}` : some(databases, 3);

function inParts(set: Comparison, most: number): Comparison[] {
  const size = Math.ceil(set.databases.length / most);
  return Array.from({ length: Math.ceil(set.databases.length / size) }, (_, index) => ({
    ...set,
    databases: set.databases.slice(index * size, (index + 1) * size),
  }));
}

async function survey<Connections extends ClusterReaders>(
  { db, table, without }: { db?: string; table?: string; without: string[] },
  comparer: Comparer<Connections>,
  readers: Connections,
): Promise<Survey<Comparison[]>> {
  const { checks, facts, sets } = await comparer.survey(without, readers);
  checks.push(
    ...sets.map(({ primary, replicas }) =>
      must('There is a member to compare it with', primary, replicas.length > 0, {
        problem: 'There is no member to compare it with',
        expected: 'a replica that keeps up',
        seen: 'none',
        remedy: 'Bring one back.',
      }),
    ),
  );
  if (anyFailed(checks)) return { checks, facts };
  const found = sets
    .map((set) => ({ ...set, table, databases: set.databases.filter((name) => name === (db ?? name)) }))
    .filter(({ databases }) => databases.length > 0);
  const exists = (what: string, name: string, names: string[]): Check =>
    must(`The ${what} exists`, undefined, names.includes(name), {
      problem: `The ${what} does not exist`,
      expected: name,
      seen: `there is no such ${what}`,
      remedy: didYouMean(name, names).trim() || `There are: ${some(names)}.`,
    });
  if (db !== undefined)
    checks.push(
      exists(
        'database',
        db,
        sets.flatMap(({ databases }) => databases),
      ),
    );
  if (db !== undefined && table !== undefined && found.length > 0) {
    const lists = await Promise.all(found.map(({ primary }) => comparer.listTables(primary, db, readers)));
    checks.push(exists('table', table, lists.flat()));
  }
  return { checks, facts, found, unchanged: found.length === 0 && 'There is no database to compare.' };
}
