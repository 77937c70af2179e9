/** Where a server keeps its tables, as far as a copy on another host has to know. */

import { identifier, type Reader } from './connection.js';
import { DICTIONARY_TIMEOUT_MS } from './databases.js';

export interface Tablespace {
  name: string;
  /** Set for one that holds compressed tables. */
  blockBytes?: number;
}

const OWN = /^(mysql|innodb_.*)$/;

export const readGeneralTablespaces = (reader: Reader): Promise<Tablespace[]> =>
  reader.query(
    "SELECT name AS name, zip_page_size AS blockBytes FROM information_schema.innodb_tablespaces WHERE space_type = 'General'",
    [],
    DICTIONARY_TIMEOUT_MS,
  );

export async function createTablespaces(server: Reader, wanted: Tablespace[]): Promise<void> {
  const present = new Set((await readGeneralTablespaces(server)).map(({ name }) => name));
  for (const { name, blockBytes } of wanted) {
    if (present.has(name) || OWN.test(name)) continue;
    present.add(name);
    const size = blockBytes ? ` FILE_BLOCK_SIZE = ${Number(blockBytes)}` : '';
    await server.query(`CREATE TABLESPACE ?${size}`, [identifier(name)], DICTIONARY_TIMEOUT_MS);
  }
}

async function readNames(reader: Reader, sql: string): Promise<string[]> {
  const rows = await reader.query<{ name: string }>(sql, [], DICTIONARY_TIMEOUT_MS);
  return rows.map(({ name }) => name.replace('/', '.'));
}

/** A table that has a tablespace of its own is named as `db.table`. */
export const readEncrypted = (reader: Reader): Promise<string[]> =>
  readNames(reader, "SELECT name AS name FROM information_schema.innodb_tablespaces WHERE encryption = 'Y'");

/** A clone would write these to the same path on its own host. */
export const readOutsideDataFolder = (reader: Reader): Promise<string[]> =>
  readNames(
    reader,
    `SELECT tablespace_name AS name FROM information_schema.files
     WHERE file_type = 'TABLESPACE' AND file_name LIKE '/%' AND tablespace_name <> 'innodb_system'`,
  );
