/** Backups, restores, recovery and imports on MySQL. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Catalogue } from '../../../adapters/backups/catalogue.js';
import { piecesOf } from '../../../adapters/backups/contents.js';
import { filesOf } from '../../../adapters/backups/manifest.js';
import {
  backUp,
  contentOf,
  databasesOn,
  emptyFolders,
  expectEverywhere,
  expectNoScratch,
  mistakeIn,
  tablesIn,
} from '../../support/data.js';
import { installClone } from '../../support/mysql.js';
import { at } from '../points.js';
import { onMysql } from './on-mysql.js';

const MISTAKE = mistakeIn('books');
const ROWS = 40_000;

export const isDone = ({ stepsDone }, beginning) => stepsDone.some((title) => title.startsWith(beginning));

export async function expectBackups({ folders }, name, card) {
  const catalogue = await Catalogue.open({ name, backups: { place: { folder: folders.backups } } });
  const complete = (await catalogue.list()).filter((entry) => entry.state === 'complete');
  expect(complete, 'complete backups').toHaveLength(Number(isDone(card, 'Dump') || isDone(card, 'Clone')));
  for (const { manifest } of complete) {
    const contents = await catalogue.readContents(manifest);
    await catalogue.verify(manifest.name, [...filesOf(manifest), ...(contents ? piecesOf(contents) : [])]);
  }
}

async function backedUp(world, more = 'DO 0') {
  emptyFolders(world);
  await world.db('db1').sql(`${MISTAKE.before}; ${more}`);
  await world.set.awaitInStep(world.db('db1'));
  const content = await contentOf(world.db('db1'), 'books');
  await backUp(world);
  return content;
}

/** Does what the card says, where Cancel came between the load and its marking. */
async function dropMarker({ set }, { text, id }) {
  if (!text.includes('If it still holds _dbabot_loading_')) return;
  await set.member('db1').sql(`DROP TABLE IF EXISTS books_restored._dbabot_loading_${id}`);
}

const backup = onMysql({
  name: 'backup',
  command: 'backup orders member=db2',
  pick: at(
    /^gate/,
    /dump.* LOCK INSTANCE/,
    /dump.* START TRANSACTION/,
    /dump.* CHECKSUM TABLE/,
    /dump.* SELECT t\./,
    /dump.* UNLOCK INSTANCE/,
  ),
  async prepare(world) {
    emptyFolders(world);
    return async (_, card) => {
      await expectBackups(world, 'orders', card);
      // No lock of a dump is left to hold this up.
      await world.db('db1').sql('ALTER TABLE shop.orders COMMENT "after the backup"');
      await world.set.awaitInStep(world.db('db1'));
    };
  },
});

const cloneBackup = onMysql({
  name: 'backup, by clone',
  command: 'backup orders member=db2 method=clone',
  pick: at(/clone-backup.*SHOW GLOBAL VARIABLES/, /clone-backup.*@@timestamp/),
  async prepare(world) {
    emptyFolders(world);
    await installClone(world.db('db2'));
    return async (_, card) => {
      await expectBackups(world, 'orders', card);
      await expectNoScratch(world);
    };
  },
});

const verifyBackup = onMysql({
  name: 'verify-backup',
  command: 'verify-backup orders',
  async prepare(world) {
    await backedUp(world);
    return async (_, card) => {
      const [{ state, verdict }] = await (
        await Catalogue.open({ name: 'orders', backups: { place: { folder: world.folders.backups } } })
      ).list();
      expect([state, verdict?.result]).toEqual(['complete', isDone(card, 'Load') ? 'proven' : undefined]);
      await expectNoScratch(world);
    };
  },
});

const restore = onMysql({
  name: 'restore, with replace',
  command: 'restore orders db=books replace=yes',
  pick: at(
    /load-database.* CREATE DATABASE/,
    /load-database.* LOAD DATA/,
    /load-database.* COMMIT/,
    /load-database.* SET GLOBAL/,
    /mark-loaded.* DROP TABLE/,
    /prove-loaded.* CHECKSUM/,
    /swap-tables.* LOCK TABLES/,
    /swap-tables.* DROP TRIGGER/,
    /swap-tables.* RENAME TABLE/,
    /swap-tables.* CREATE DEFINER/,
    /tidy-swap.* DROP DATABASE/,
  ),
  async prepare(world) {
    const primary = world.db('db1');
    const before = await backedUp(
      world,
      'CREATE TRIGGER books.keep BEFORE UPDATE ON books.baz FOR EACH ROW SET NEW.note = OLD.note',
    );
    await MISTAKE.make(primary);
    return async (_, card) => {
      await dropMarker(world, card);
      expect(await primary.value('@@local_infile')).toBe(0);
      const swapped = isDone(card, 'Swap');
      const loaded = isDone(card, 'Load') ? { books_restored: before } : {};
      const copies = swapped ? { books_displaced: MISTAKE.damaged } : loaded;
      await expectEverywhere(world.set, 'books', swapped ? before : MISTAKE.damaged);
      for (const member of world.set.members) {
        expect(await databasesOn(member)).toEqual(['books', ...Object.keys(copies), 'other', 'shop']);
        for (const [db, content] of Object.entries(copies)) expect(await contentOf(member, db)).toMatchObject(content);
        expect(await member.sql('SHOW TRIGGERS FROM books'), 'triggers').toHaveLength(1);
      }
    };
  },
});

/** The logs are read a second time, to say what was brought back, once the rebuilt copy is dumped. */
const AFTER_THE_DUMP = /rebuild-database.*binlog_checksum.*\(no\. 2\)/;

let skip;

const recoverDatabase = onMysql({
  name: 'recover-database',
  commandFor: () => `recover-database orders db=books skip=${skip}`,
  pick: at(
    /rebuild-database.*binlog_checksum/,
    /rebuild-database.* SET @\w+_heartbeat_period/,
    AFTER_THE_DUMP,
    /^gate-2/,
    /load-database.* LOAD DATA/,
    /load-database.* COMMIT/,
  ),
  async prepare(world) {
    await backedUp(world);
    ({ skip } = await MISTAKE.make(world.db('db1')));
    return async (_, card) => {
      await dropMarker(world, card);
      await expectEverywhere(world.set, 'books', MISTAKE.damaged);
      if (isDone(card, 'Load')) await expectEverywhere(world.set, 'books_restored', MISTAKE.recovered);
      else expect(await databasesOn(world.db('db1'))).toEqual(['books', 'other', 'shop']);
      await expectNoScratch(world);
    };
  },
});

const recoverTable = onMysql({
  name: 'recover-database, one table with replace',
  commandFor: () => `recover-database orders db=books table=bar skip=${skip} replace=yes`,
  pick: at(
    AFTER_THE_DUMP,
    /load-database.* LOAD DATA/,
    /swap-tables.* LOCK TABLES/,
    /swap-tables.* RENAME TABLE/,
    /tidy-swap.* DROP DATABASE/,
  ),
  async prepare(world) {
    await backedUp(world);
    ({ emptying: skip } = await MISTAKE.make(world.db('db1')));
    return async (_, card) => {
      await dropMarker(world, card);
      const [{ bar }, swapped] = [MISTAKE.recovered, isDone(card, 'Swap')];
      await expectEverywhere(world.set, 'books', swapped ? { ...MISTAKE.damaged, bar } : MISTAKE.damaged);
      if (swapped) await expectEverywhere(world.set, 'books_displaced', { bar: MISTAKE.damaged.bar });
      else if (isDone(card, 'Load')) await expectEverywhere(world.set, 'books_restored', { bar });
      else expect(await databasesOn(world.db('db1'))).toEqual(['books', 'other', 'shop']);
      await expectNoScratch(world);
    };
  },
});

const importTable = onMysql({
  name: 'import-table',
  command: 'import-table orders table=shop.t file=rows.csv columns=id,v threads=2',
  pick: at(
    /open-ledger.* INSERT/,
    /import-rows.* SET GLOBAL/,
    /import-rows.* LOAD DATA.*no. 3/,
    /import-rows.* SET line.*no. 2/,
    /import-rows.* COMMIT.*no. 2/,
    /import-rows.* SET finished/,
    /forbid-local-infile.* SET GLOBAL/,
    /drop-ledger.* DROP/,
  ),
  async prepare(world) {
    const lines = Array.from({ length: ROWS }, (_, index) => `${index + 1},${'x'.repeat(90)}\n`);
    writeFileSync(join(world.folders.imports, 'rows.csv'), lines.join(''));
    // No key of the table would notice a row that came twice.
    await world.db('db1').sql('CREATE TABLE shop.t (n INT AUTO_INCREMENT PRIMARY KEY, id INT, v TEXT)');
    return async (state, { text }) => {
      const rows = Number(/Imported: ([\d,]+)/.exec(text)?.[1].replaceAll(',', '') ?? 0);
      if (state === 'succeeded') expect(rows).toBe(ROWS);
      for (const member of world.set.members) {
        const [counts] = await member.sql('SELECT COUNT(*), COUNT(DISTINCT id), COALESCE(MAX(id), 0) FROM shop.t');
        expect(Object.values(counts).map(Number), member.name).toEqual([rows, rows, rows]);
        expect(await tablesIn(member, 'shop')).toEqual(['orders', 't']);
      }
      expect(await world.db('db1').value('@@local_infile')).toBe(0);
    };
  },
});

export const DATA_SCENARIOS = [backup, cloneBackup, verifyBackup, restore, recoverDatabase, recoverTable, importTable];
