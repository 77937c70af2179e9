import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { checkCluster } from '../../../infra/doctor/members.js';
import { backUp, emptyFolders, withFolders } from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { delay, expectPrimary } from '../../support/mysql.js';

const world = useDirect({ setUp: withFolders });
beforeEach(() => emptyFolders(world));
const db = (name) => world.db(name);
const firstLog = async (name) => Number((await db(name).sql('SHOW BINARY LOGS'))[0].Log_name.slice(-6));

/** One transaction more, in a file of its own on the members that keep up. */
async function addFile(names = ['db1', 'db2', 'db3']) {
  await db('db1').sql("INSERT INTO shop.orders SELECT 'a', COUNT(*) FROM shop.orders");
  await world.set.awaitInStep(db('db1'), names.map(db));
  for (const name of names) await db(name).sql('FLUSH BINARY LOGS');
}

test('it keeps what is recent, and what the newest backup needs', async () => {
  for (let n = 0; n < 3; n++) await addFile();
  await backUp(world);
  for (let n = 0; n < 2; n++) await addFile();
  expect((await (await world.request('purge-binlogs orders keep=1h')).reaches('unchanged')).text).toContain(
    'binlog.000001 stays, since it was written to in the last 1 h',
  );

  const run = await world.planned('purge-binlogs orders keep=0s');
  expect(run.text).toMatch(/db1: .* in 3 files .* binlog.000004 stays, since backup \w+ lacks some/);
  await (await run.approve()).reaches('succeeded');
  expect(await Promise.all(['db1', 'db2', 'db3'].map(firstLog))).toEqual([4, 4, 4]);
  expect((await run.figure('db1')).value).toBeGreaterThan(0);
});

test('keep= goes by when a file was last written to', async () => {
  for (const hours of [50, 30, 10])
    await db('db1').sql(
      `SET timestamp = UNIX_TIMESTAMP() - ${hours} * 3600; FLUSH BINARY LOGS; SET timestamp = DEFAULT`,
    );
  await (await world.approved('purge-binlogs orders member=db1 keep=1d')).reaches('succeeded');
  expect(await firstLog('db1')).toBe(3);
});

test('a delayed member keeps what it has received but not applied, and a dead one keeps everything', async () => {
  await addFile();
  await delay(db('db3'), 3600);
  for (let n = 0; n < 2; n++) await addFile(['db1', 'db2']);
  const run = await world.planned('purge-binlogs orders keep=0s member=db1');
  expect(run.text).toMatch(/binlog.000002 stays, since db3 lacks[\s\S]*There is no backup/);
  await (await run.approve()).reaches('succeeded');
  expect(await Promise.all(['db1', 'db2'].map(firstLog))).toEqual([2, 1]);
  await db('db3').sql('STOP REPLICA; RESET REPLICA; START REPLICA');
  await expectPrimary(world.set, 'db1');

  const stale = await world.planned('purge-binlogs orders keep=0s member=db1');
  await db('db3').stop();
  await (await stale.approve()).reaches('stale');
  expect(await world.refused('purge-binlogs orders keep=0s')).toMatch(
    /It is not known what db3 needs[\s\S]*remove-replica/,
  );
  expect(await firstLog('db1')).toBe(2);
});

test('an account without the grant is told of it, and doctor only warns', async () => {
  await db('db1').sql('REVOKE BINLOG_ADMIN ON *.* FROM dbabot');
  onTestFinished(() =>
    db('db1')
      .sql('GRANT BINLOG_ADMIN ON *.* TO dbabot')
      .then(() => world.set.awaitInStep(db('db1'))),
  );
  expect(await world.refused('purge-binlogs orders keep=0s')).toContain('grant BINLOG_ADMIN');
  const checks = await checkCluster(world.loaded.clusters[0]);
  expect(new Set(checks.filter(({ seen }) => seen?.includes('BINLOG_ADMIN')).map(({ status }) => status))).toEqual(
    new Set(['warn']),
  );
});
