/** Carrying triggers across a swap. */

import { identifier } from '../../../../adapters/mysql/connection.js';
import type { LockedMember } from '../../../../adapters/mysql/member-locks.js';
import type { Name } from '../../../../adapters/mysql/statement.js';
import { listPrograms, readPrograms, type StoredProgram } from '../../../../adapters/mysql/stored-programs.js';
import { some } from '../../../kit/words.js';
import type { MysqlContext } from '../engine.js';
import { createPrograms } from './programs.js';

/**
 * A table with triggers cannot leave its database, so their definitions are saved first, in the displaced one. The same
 * RENAME gives that table its second name, which is how a later attempt can tell whether the swap has happened.
 */
export const SAVED = { before: '_dbabot_triggers_before', after: '_dbabot_triggers' };

const isTrigger = ({ type }: Pick<StoredProgram, 'type'>): boolean => type === 'TRIGGER';

/** Returns those that the database has now. Those that an earlier attempt has dropped stay saved. */
export async function saveTriggers(
  writer: LockedMember,
  { db, table: only }: Name,
  displaced: string,
): Promise<StoredProgram[]> {
  const table = identifier(displaced, SAVED.before);
  const columns = 'id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(64) COLLATE utf8mb4_bin UNIQUE, saved JSON';
  await writer.change(`CREATE TABLE IF NOT EXISTS ? (${columns})`, [table]);
  const triggers = await readPrograms(
    writer,
    (await listPrograms(writer, [db])).filter((each) => isTrigger(each) && (!only || each.table === only)),
  );
  for (const each of triggers)
    await writer.write('REPLACE INTO ? (name, saved) VALUES (?, ?)', [table, each.name, JSON.stringify(each)]);
  return triggers;
}

export async function savedTriggers(writer: LockedMember, displaced: string): Promise<StoredProgram[]> {
  const sql = 'SELECT saved FROM ? ORDER BY id';
  const rows = await writer.query<{ saved: StoredProgram }>(sql, [identifier(displaced, SAVED.before)]);
  return rows.map(({ saved }) => saved);
}

export async function requireTriggers(
  writer: LockedMember,
  programs: StoredProgram[],
  context: MysqlContext,
): Promise<void> {
  const { failed } = await createPrograms(writer, programs.filter(isTrigger), context);
  if (failed.length > 0)
    throw new Error(`${writer.member} would not create the ${some(failed)}. Tables are in use without it.`);
}
