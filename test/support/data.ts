/** What the tests of backups, recovery and imports share. */
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { GtidSet } from '../../adapters/mysql/gtid-set.js';
import { foldersOf, mysqld, mysqldump } from '../../infra/lab/programs.js';

export const mysqlPrograms = (series = '8.4') => foldersOf(mysqld(series), mysqldump(series));

/** Gives the world folders for backups, imports and scratch servers. */
export async function withFolders(world, series) {
  const [backups, imports, scratch] = ['backups', 'imports', 'scratch'].map((name) => world.lab.subfolder(name));
  world.folders = { backups, imports, scratch };
  Object.assign(world.settings, {
    backups: { folder: backups },
    imports: { folder: imports },
    scratch: { folder: scratch },
    programs: await mysqlPrograms(series),
  });
}

export const filesIn = (folder) =>
  existsSync(folder)
    ? readdirSync(folder, { recursive: true, withFileTypes: true })
        .filter((each) => each.isFile())
        .map((each) => join(each.parentPath, each.name))
    : [];

export function emptyFolders({ folders }) {
  for (const folder of Object.values(folders))
    for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true });
}

export const backUp = async (world, command = 'backup orders') => (await world.approved(command)).reaches('succeeded');

/** A file of the backup that holds rows, of `shop` if it has several. */
export const dumpOf = (world, { id }) =>
  filesIn(world.folders.backups).find((path) => path.includes(`${id}/`) && /-(dump|\d+_shop_)[^/]*$/.test(path));

export function flipByte(path) {
  const bytes = readFileSync(path);
  bytes[bytes.length >> 1] ^= 1;
  writeFileSync(path, bytes);
}

/** Runs the statements, and returns their GTIDs. */
export async function gtidsOf(member, statements) {
  const before = GtidSet.parse(await member.value('@@gtid_executed'));
  await member.sql(statements);
  return String(GtidSet.parse(await member.value('@@gtid_executed')).minus(before));
}

export const databasesOn = async (member) =>
  (await member.sql('SHOW DATABASES'))
    .map(({ Database }) => Database)
    .filter((name) => !/^(mysql|sys|\w+_schema)$/.test(name));

export const tablesIn = async (member, db) =>
  (await member.sql("SHOW FULL TABLES FROM ?? WHERE table_type = 'BASE TABLE'", [db])).map(
    (row) => Object.values(row)[0],
  );

/** Each table's rows, as lists of values. */
export async function contentOf(member, db) {
  const content = {};
  for (const table of await tablesIn(member, db))
    content[table] = (await member.sql('SELECT * FROM ??.?? ORDER BY 1', [db, table])).map(Object.values);
  return content;
}

export async function expectEverywhere(set, db, content) {
  await set.awaitInStep(set.members[0]);
  for (const member of set.members) expect(await contentOf(member, db), member.name).toEqual(content);
}

/** Those whose command line has this text. */
export const processesWith = (text) =>
  readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      try {
        const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
        if (!command.includes(text)) return [];
        const [, parent] = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
        return { pid: Number(pid), parent: Number(parent), command };
      } catch {
        return [];
      }
    });

export async function expectNoScratch({ folders }) {
  await expect.poll(() => processesWith(folders.scratch)).toEqual([]);
  await expect.poll(() => readdirSync(folders.scratch)).toEqual([]);
  expect(filesIn(join(folders.backups, '_rebuilt'))).toEqual([]);
}

const five = (from, text) => Array.from({ length: 5 }, (_, index) => [from + index, text]);
const values = (rows) => rows.map(([id, text]) => `(${id}, '${text}')`).join();

/** A table is dropped and another emptied, between changes that have to survive. */
export const mistakeIn = (db) => ({
  before: `DROP DATABASE IF EXISTS ${db}; CREATE DATABASE ${db}; CREATE DATABASE other;
    CREATE TABLE ${db}.foo (id INT PRIMARY KEY, note TEXT); CREATE TABLE ${db}.bar LIKE ${db}.foo; CREATE TABLE ${db}.baz LIKE ${db}.foo;
    CREATE TABLE other.log LIKE ${db}.foo;
    INSERT INTO ${db}.foo VALUES ${values(five(1, 'first'))}; INSERT INTO ${db}.bar VALUES ${values(five(1, 'secret-row'))}`,
  async make(primary) {
    await primary.sql(`UPDATE ${db}.foo SET note = 'updated'`);
    const drop = await gtidsOf(primary, `DROP TABLE ${db}.foo`);
    const emptying = await gtidsOf(primary, `DELETE FROM ${db}.bar`);
    await primary.sql(`INSERT INTO ${db}.bar VALUES ${values(five(6, 'later'))}; INSERT INTO ${db}.baz VALUES ${values(five(1, 'later'))};
      INSERT INTO other.log VALUES (1, 'later')`);
    return { drop, emptying, skip: `${drop},${emptying}` };
  },
  damaged: { bar: five(6, 'later'), baz: five(1, 'later') },
  recovered: { foo: five(1, 'updated'), bar: [...five(1, 'secret-row'), ...five(6, 'later')], baz: five(1, 'later') },
});
