import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { beforeEach, expect, test } from 'vitest';
import { readCachedIndexes } from '../../../adapters/mysql/warm-up.js';
import { freePort } from '../../../infra/servers/supervised.js';
import {
  backUp,
  contentOf,
  dumpOf,
  emptyFolders,
  expectEverywhere,
  expectNoScratch,
  filesIn,
  flipByte,
  mistakeIn,
  withFolders,
} from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { expectPrimary, installClone } from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';

const MISTAKE = mistakeIn('shop');
const BACKED_UP = {
  foo: MISTAKE.recovered.foo.map(([id]) => [id, 'first']),
  bar: MISTAKE.recovered.bar.slice(0, 5),
  baz: [],
};
const world = useDirect({ setUp: withFolders });
const db1 = () => world.db('db1');

beforeEach(async () => {
  emptyFolders(world);
  await db1().sql(MISTAKE.before);
  await world.set.awaitInStep(db1());
});

test('a clone of a replica is restored, recovered and verified through a scratch server', async () => {
  await installClone(world.db('db2'));
  const backup = await backUp(world, 'backup orders method=clone member=db2');
  expect(await world.lookUp('backups orders')).toMatchObject([
    { method: 'clone', position: await db1().value('@@gtid_executed') },
  ]);
  expect(world.log + JSON.stringify(await backup.records())).not.toContain(world.set.accounts.dbabot.password);
  const { skip } = await MISTAKE.make(db1());

  await (await world.approved('restore orders db=shop as=then')).reaches('succeeded');
  await expectEverywhere(world.set, 'then', BACKED_UP);
  const run = await world.approved(`recover-database orders db=shop skip=${skip}`);
  await (await run.approveAt('Load the rebuilt')).reaches('succeeded');
  await expectEverywhere(world.set, 'shop_restored', MISTAKE.recovered);
  expect((await (await world.approved('verify-backup orders')).reaches('succeeded')).text).toContain(
    'Compared: 4 tables',
  );
  await expectNoScratch(world);

  await db1().sql('CREATE TABLE shop.plain (id INT) ENGINE = MyISAM');
  await world.set.awaitInStep(db1());
  expect(await world.refused('backup orders method=clone member=db2')).toMatch(
    /Some tables are not InnoDB.*shop.plain/s,
  );
});

test('a physical backup that was stored in format 2 is restored and proven', async () => {
  cpSync(join(import.meta.dirname, '../../fixtures/backups-v2-clone'), world.folders.backups, { recursive: true });
  const run = await (await world.approved('restore orders db=shop')).reaches('succeeded');
  expect(run.text).toContain('Proven: the checksum and the definition of 3 tables');
  await expectEverywhere(world.set, 'shop_restored', BACKED_UP);
});

test(
  'a replica is rebuilt from a clone and warmed like its neighbour, while the logs since are there',
  SLOW,
  async () => {
    await db1().sql(`CREATE TABLE shop.hot (id INT PRIMARY KEY, filler TEXT);
    INSERT INTO shop.hot WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900) SELECT i, REPEAT('x', 3000) FROM n;
    ANALYZE TABLE shop.hot`);
    await world.set.awaitInStep(db1());
    await installClone(world.db('db2'));
    const [clone, dump] = [await backUp(world, 'backup orders method=clone member=db2'), await backUp(world)];
    await MISTAKE.make(db1());
    const command = `rebuild-replica orders member=db3 from=${clone.id}`;
    expect(await world.refused(command)).toContain('scratch.address');
    await world.reconfigure({ scratch: { folder: world.folders.scratch, address: `127.0.0.1:${await freePort()}` } });
    expect(await world.refused(`rebuild-replica orders member=db3 from=${dump.id}`)).toContain(
      'one taken with method=clone',
    );

    const run = await (await world.approved(command)).reaches('succeeded');
    expect(run.text).toMatch(new RegExp(`Copied: .* from backup ${clone.id}[\\s\\S]*Buffer pool of db3: .* filled`));
    const cached = async (name) =>
      (await readCachedIndexes({ query: (sql) => world.db(name).sql(sql) })).find(({ table }) => table === 'hot')
        ?.pages;
    expect(await cached('db3')).toBeGreaterThan(0.8 * (await cached('db2')));
    await expectPrimary(world.set, 'db1');
    expect(await contentOf(world.db('db3'), 'shop')).toEqual(await contentOf(db1(), 'shop'));
    await expectNoScratch(world);

    await db1().sql('FLUSH LOCAL BINARY LOGS');
    await expect
      .poll(async () => {
        await db1().sql('PURGE BINARY LOGS TO ?', [(await db1().sql('SHOW BINARY LOGS')).at(-1).Log_name]);
        return db1().sql('SHOW BINARY LOGS');
      })
      .toHaveLength(1);
    expect(await world.refused(command)).toMatch(/The binary logs since the backup are purged.* is purged/s);
  },
);

test('a backup shows when it was proven, and one whose checksum fails is not chosen again', SLOW, async () => {
  const [older, newer] = [await backUp(world), await backUp(world)];
  await (await world.approved(`verify-backup orders backup=${older.id}`)).reaches('succeeded');
  expect(await world.ask('backups orders')).toMatch(
    new RegExp(`${newer.id} .* never verified\\n${older.id} .* proven .* ago, in \\d`),
  );

  flipByte(dumpOf(world, newer));
  expect((await (await world.approved('verify-backup orders')).reaches('refused')).text).toContain('marked as damaged');
  expect(await world.lookUp('backups orders')).toMatchObject([
    { state: 'damaged' },
    { state: 'complete', verified: { result: 'proven' } },
  ]);
  expect(await world.ask('plan restore orders db=shop')).toContain(`From backup ${older.id}`);
});

test('an encrypted backup is taken without the key, and restored only with it', SLOW, async () => {
  const identity = await generateIdentity();
  const backups = { folder: world.folders.backups, recipients: await identityToRecipient(identity) };
  await world.reconfigure({ backups });
  const backup = await backUp(world);
  const files = filesIn(world.folders.backups).filter((path) => !path.endsWith('manifest.json'));
  expect(new Set(files.map((path) => readFileSync(path, 'latin1').split('\n')[0]))).toEqual(
    new Set(['age-encryption.org/v1']),
  );
  expect(await world.refused('restore orders db=shop')).toContain(
    `Backup ${backup.id} is encrypted to ${backups.recipients}, and the worker's config has no backups.identity`,
  );
  await world.reconfigure({ backups: { ...backups, identity: await generateIdentity() } });
  expect(await world.refused('restore orders db=shop')).toContain('backups.identity has no key for that');

  await world.reconfigure({ backups: { ...backups, identity: `# created by age-keygen\r\n${identity}\r\n` } });
  const { skip } = await MISTAKE.make(db1());
  const run = await world.approved(`recover-database orders db=shop skip=${skip}`);
  await run.shows(/Next: Load the rebuilt/);
  expect(filesIn(world.folders.backups).filter((path) => path.endsWith('.gz'))).toEqual([]);
  await (await run.approve()).reaches('succeeded');
  await expectEverywhere(world.set, 'shop_restored', MISTAKE.recovered);
  expect(world.log + JSON.stringify(await run.records())).not.toContain(identity);
});
