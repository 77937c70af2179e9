/** Tries a change on an empty copy of its table, in a scratch server. */

import { type Connection, quoted, ServerError } from '../connection.js';
import { tablespacesOf, withoutDataDirectory } from '../dump/definition.js';
import { createTablespaces, type Tablespace } from '../tablespaces.js';
import { type Clause, folded, readClauses } from './clauses.js';
import type { Table } from './indexes.js';
import { readTableFiles, readTableState, type TableState } from './table-state.js';

/** No value is cut to fit, and an old default such as 0000-00-00 is no obstacle. */
export const ALTER_MODE = "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'";

export const ALGORITHMS = { instant: 'ALGORITHM=INSTANT', inplace: 'ALGORITHM=INPLACE, LOCK=NONE' };

export const alterStatement = ({ db, table }: Table, ...clauses: string[]): string =>
  `ALTER TABLE ${quoted(db, table)} ${clauses.join(', ')}`;

export interface Subject extends Table {
  change: string;
  definition: string;
  /** The tables that foreign keys tie it to. */
  related: (Table & { definition: string })[];
  tablespaces: Tablespace[];
  /** The primary's values of the variables that forbid some definitions. */
  rules: Record<string, string>;
}

export interface Cost {
  /** It writes the whole table anew. */
  rebuilds: boolean;
  /** It has to read every row, for that or for an index. */
  readsRows: boolean;
  addsRowVersion: boolean;
}

export interface Feasible {
  verdict: 'feasible';
  before: TableState;
  after: TableState;
  /** Absent where the server cannot do it that way. */
  instant?: Cost;
  inplace?: Cost;
}

export type Trial = Feasible | { verdict: 'done' } | { verdict: 'invalid'; error: string };

const LIMIT_MS = 60_000;

export class Rehearsal {
  private readonly clauses: Clause[];

  constructor(
    private readonly server: Connection,
    private readonly subject: Subject,
  ) {
    this.clauses = readClauses(subject.change);
  }

  async run(): Promise<Trial> {
    const { server, subject, clauses } = this;
    const named = [subject, ...subject.related].flatMap(({ definition }) => tablespacesOf(definition));
    await createTablespaces(server, [...subject.tablespaces, ...named.map((name) => ({ name }))]);
    await this.createAfresh();
    const before = await readTableState(server, subject);
    const error = await this.attempt(subject.change);
    if (error) return (await this.isDoneIn(before)) ? { verdict: 'done' } : { verdict: 'invalid', error };

    const after = await readTableState(server, subject);
    const isSame = before.digest === after.digest && !clauses.some(({ verb }) => verb === 'rebuild');
    if (isSame || addsOnlyTwins(clauses, before, after)) return { verdict: 'done' };
    const instant = await this.costOf(ALGORITHMS.instant);
    return { verdict: 'feasible', before, after, instant, inplace: await this.costOf(ALGORITHMS.inplace) };
  }

  private async createAfresh(): Promise<void> {
    const { server, subject } = this;
    const set = (values: Record<string, string>): Promise<unknown> =>
      server.query(`SET SESSION ${Object.keys(values).map((name) => `${name} = ?`)}`, Object.values(values));
    await set({ sql_mode: '', foreign_key_checks: 'OFF', innodb_strict_mode: 'OFF', sql_require_primary_key: 'OFF' });
    const tables = [subject, ...subject.related];
    for (const { db, table } of tables) await server.query(`DROP TABLE IF EXISTS ${quoted(db, table)}`);
    for (const { db, definition } of tables) {
      await server.query(`CREATE DATABASE IF NOT EXISTS ${quoted(db)}`);
      await server.query(`USE ${quoted(db)}`);
      // The scratch server has no keyring.
      await server.query(withoutDataDirectory(definition).replace(" ENCRYPTION='Y'", " ENCRYPTION='N'"), [], LIMIT_MS);
    }
    await server.query(`USE ${quoted(subject.db)}`);
    await set({ foreign_key_checks: 'ON', ...subject.rules });
    await server.query(ALTER_MODE);
  }

  /** Returns the server's objection, if it has one. */
  private async attempt(...clauses: string[]): Promise<string | undefined> {
    try {
      if (clauses.length > 0) await this.server.query(alterStatement(this.subject, ...clauses), [], LIMIT_MS);
      return undefined;
    } catch (error) {
      if (error instanceof ServerError) return error.message.replace(/^.*? answered: /, '');
      throw error;
    }
  }

  private async costOf(algorithm: string): Promise<Cost | undefined> {
    const { server, subject } = this;
    const readIndexIds = async (): Promise<number[]> =>
      (await server.query<{ id: number }>('SELECT index_id AS id FROM information_schema.innodb_indexes')).map(
        ({ id }) => id,
      );
    await this.createAfresh();
    const [files, indexes] = [await readTableFiles(server, subject), await readIndexIds()];
    if (await this.attempt(algorithm, subject.change)) return undefined;
    const now = await readTableFiles(server, subject);
    // A partition that is added has new indexes too, but no rows.
    const isOfPartitions = this.clauses[0]?.object === 'partition';
    return {
      rebuilds: !isOfPartitions && !now.ids.some((id) => files.ids.includes(id)),
      readsRows: !isOfPartitions && (await readIndexIds()).some((id) => !indexes.includes(id)),
      addsRowVersion: now.rowVersions > files.rowVersions,
    };
  }

  /** A change that was made before fails on its names. It is done if making it anew gives the same definition. */
  private async isDoneIn(before: TableState): Promise<boolean> {
    const steps = this.clauses.map((clause) => remake(clause, before));
    await this.createAfresh();
    for (const part of ['first', 'second'] as const)
      if (await this.attempt(...steps.flatMap((step) => step[part] ?? []))) return false;
    return (await readTableState(this.server, this.subject)).digest === before.digest;
  }
}

const DROPS = { index: 'INDEX', constraint: 'CONSTRAINT', partition: 'PARTITION' };

/** What would make this clause's change once more, in a table that has it. */
function remake(clause: Clause, table: TableState): { first?: string; second?: string } {
  const { text, verb, object, names, definition } = clause;
  const [name, newName = name] = names;
  if (!object || name === undefined || newName === undefined) return { second: text };
  const has = (wanted: string): boolean => namesIn(table, object).map(folded).includes(folded(wanted));
  const modify = { second: `MODIFY ${quoted(newName)} ${definition}` };
  if (verb === 'drop') return names.some(has) ? { second: text } : {};
  if (verb === 'rename') return !has(name) && has(newName) ? {} : { second: text };
  if (verb === 'change') return has(name) ? { second: text } : modify;
  if (!names.every(has)) return { second: text };
  if (object === 'column') return modify;
  const drop = `DROP ${DROPS[object]} ${names.map((each) => quoted(each))}`;
  // A foreign key may need the index, so that goes and comes in one statement.
  return object === 'index' ? { second: `${drop}, ${text}` } : { first: drop, second: text };
}

function namesIn({ columns, indexes, definition }: TableState, object: Clause['object']): string[] {
  if (object === 'column') return columns.map(({ name }) => name);
  const pattern = object === 'partition' ? /^[ (]PARTITION `?(.+?)`? /gm : /^ {2}CONSTRAINT `(.+?)` /gm;
  const named = object === 'index' ? [] : [...definition.matchAll(pattern)].map(([, name = '']) => name);
  return object === 'partition' ? named : [...named, ...indexes.map(({ name }) => name)];
}

/** The server gives an index or a constraint without a name a new one each time. */
function addsOnlyTwins(clauses: Clause[], before: TableState, after: TableState): boolean {
  const linesOf = ({ definition }: TableState): string[] =>
    definition.split('\n').map((line) => line.replace(/^( {2}[A-Z ]+)`(?:[^`]|``)+`|,$/g, '$1'));
  return (
    clauses.every(({ verb, names }) => verb === 'add' && names.length === 0) &&
    linesOf(after).every((line) => linesOf(before).includes(line))
  );
}
