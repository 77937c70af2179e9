/** What a copy leaves on the server while it lasts. */

import { quoted, type Reader } from '../../../../adapters/mysql/connection.js';
import type { Table } from '../../../../adapters/mysql/schema/indexes.js';
import { readTriggers } from '../../../../adapters/mysql/schema/table-state.js';

/** With the ending, within MySQL's 64 characters. */
export const LONGEST_NAME = 53;

// A RENAME locks its tables in the order of their names. Were the copy first, it would hold that while it waits for a
// writer of the table, whose trigger needs the copy.
export const copyOf = ({ db, table }: Table): Table => ({ db, table: `${table}_dbabot_new` });

export const retiredOf = ({ db, table }: Table): Table => ({ db, table: `${table}_dbabot_old` });

/** Those that keep the copy current. */
export async function findCopyTriggers(reader: Reader, of: Table): Promise<string[]> {
  const triggers = await readTriggers(reader, of);
  return triggers.flatMap(({ name, body }) => (body.includes(quoted(copyOf(of).table)) ? name : []));
}
