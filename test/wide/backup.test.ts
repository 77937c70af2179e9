import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { beforeEach, describe, expect, test } from 'vitest';
import { foldersOf, MONGODUMP, mongod } from '../../infra/lab/programs.js';
import { CHANNELS, USERS } from '../../infra/lab/slack/workspace.js';
import {
  backUp,
  databasesOn,
  dumpOf,
  emptyFolders,
  expectNoScratch,
  filesIn,
  mistakeIn,
  processesWith,
  withFolders,
} from '../support/data.js';
import { holding } from '../support/mysql.js';
import { callActivity } from '../support/raw-workflow.js';
import { startBucket, withObjectLock } from '../support/s3.js';
import { useWorld } from '../support/world.js';

let mongo;
let bucket;
const world = useWorld({
  mongo: true,
  async setUp(world) {
    ({ mongo } = world);
    [bucket] = await Promise.all([startBucket(world.lab), withFolders(world)]);
    world.clusters.events.programs = await foldersOf(MONGODUMP, mongod('8.0'));
  },
});

const db1 = () => world.db('db1');
const listed = async (cluster = 'orders') => JSON.parse((await world.cli('backups', cluster, '--json')).stdout).items;
const inStep = async (statements, values) => {
  await db1().sql(statements, values);
  await world.set.awaitInStep(db1());
};

beforeEach(() => emptyFolders(world));

describe('in a bucket', () => {
  test('both engines back up and restore, in several parts, and retention removes only the old', async () => {
    await world.reconfigure({ backups: { s3: { ...bucket.config, prefix: 'team/' }, keep: 1 } });
    await inStep('CREATE TABLE shop.blobs (id INT PRIMARY KEY, b LONGBLOB)');
    const first = await backUp(world);
    for (let id = 0; id < 10; id++) await inStep('INSERT INTO shop.blobs VALUES (?, ?)', [id, randomBytes(1024 ** 2)]);
    await bucket.put(`team/orders/${first.id}/notes.txt`, 'not dbabot’s');
    const second = await backUp(world);
    expect(await listed()).toMatchObject([{ name: second.id, state: 'complete' }]);
    expect(await bucket.list(`team/orders/${first.id}/`)).toEqual([`team/orders/${first.id}/notes.txt`]);
    expect((await second.figure('Size')).value).toBeGreaterThan(8 * 1024 ** 2);
    await (await world.approved('restore orders as=copy')).reaches('succeeded');
    const [original, copy] = await world.db('db3').sql('CHECKSUM TABLE shop.blobs, copy.blobs');
    expect(copy.Checksum).toBe(original.Checksum);

    await mongo.client
      .db('app')
      .collection('events')
      .insertOne({ _id: 1 }, { writeConcern: { w: 3 } });
    await backUp(world, 'backup events');
    await (await world.approved('restore events')).reaches('succeeded');
    expect(await mongo.client.db('app_restored').collection('events').countDocuments()).toBe(1);
    expect(filesIn(world.folders.backups)).toEqual([]);
    expect(world.worker.output).not.toContain(bucket.config.secretAccessKey);

    await world.reconfigure({ backups: { s3: { ...bucket.config, secretAccessKey: 'wrong' } } });
    expect((await (await world.request('backup orders')).reaches('refused')).text).toContain(
      'The bucket dbabot answered: SignatureDoesNotMatch',
    );
    const doctor = await world.cli('doctor', 'orders');
    expect([doctor.exitCode, doctor.stdout]).toEqual([1, expect.stringContaining('SignatureDoesNotMatch')]);
  });

  test('with Object Lock, backups work and retention says what it could not remove', async () => {
    await world.reconfigure({
      backups: { s3: { ...(await withObjectLock(world.lab, bucket)), prefix: 'locked' }, keep: 1 },
    });
    const first = await backUp(world);
    const second = await (await world.approved('backup orders')).reaches('partial');
    expect(second.text).toMatch(
      new RegExp(`The new backup is complete.* Could not remove ${first.id} .*protected by Object Lock`),
    );
    expect(await listed()).toMatchObject([{ state: 'complete' }, { state: 'complete' }]);
  });

  test('a file to import comes gzipped', async () => {
    await world.reconfigure({ imports: { s3: { ...bucket.config, prefix: 'in' } } });
    await inStep('CREATE TABLE shop.t (id INT PRIMARY KEY, v VARCHAR(90))');
    const lines = Array.from({ length: 100_000 }, (_, index) => `${index + 1},${'x'.repeat(90)}`);
    await bucket.put('in/2027/rows.csv.gz', gzipSync(lines.join('\n')));
    await (await world.approved('import-table orders table=shop.t file=s3://dbabot/in/2027/rows.csv.gz')).reaches(
      'succeeded',
    );
    expect(await world.db('db2').value('(SELECT COUNT(*) FROM shop.t)')).toBe(lines.length);
    expect(await world.ask('plan import-table orders table=shop.t file=../ready')).toContain(
      'The file is outside the configured place',
    );
  });
});

test('a Temporal Schedule takes backups without an approval, and never removes the last good one', async () => {
  const backups = {
    folder: world.folders.backups,
    schedule: 'daily 02:00 Europe/Berlin',
    verify: 'sun 04:00 UTC',
    channel: CHANNELS.dba.id,
    keep: 1,
  };
  await world.reconfigure({ backups });
  const schedule = world.client.schedule.getHandle('dbabot-routine/orders/backup/1');
  await expect.poll(() => schedule.describe().then(({ spec }) => spec.timezone, String)).toBe('Europe/Berlin');
  const fire = () => world.cardAfter(() => schedule.trigger());
  await inStep("INSERT INTO shop.orders VALUES ('a', 1)");
  const good = await (await fire()).reaches('succeeded');
  expect(good.text).toContain('daily 02:00 Europe/Berlin');
  const verifying = world.client.schedule.getHandle('dbabot-routine/orders/verify-backup/2');
  await (await world.cardAfter(() => verifying.trigger())).reaches('succeeded');
  expect(await listed()).toMatchObject([{ verified: { result: 'proven' } }]);

  await inStep('DROP DATABASE shop');
  await (await fire()).reaches('refused');
  expect(await listed()).toMatchObject([{ name: good.id, state: 'complete' }]);

  await inStep('CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY) SELECT 1 AS id');
  const leftover = join(dirname(dirname(dumpOf(world, good))), 'cutoff');
  mkdirSync(leftover);
  writeFileSync(join(leftover, 'begun'), '');
  const next = await (await fire()).reaches('succeeded');
  expect(await listed()).toMatchObject([{ name: next.id }]);
  rmSync(dumpOf(world, next));
  expect(await world.ask('backups orders')).toContain('damaged');

  // Whoever can reach Temporal can read the schedule, but cannot have it run something else, or outlive the config.
  const [signed] = (await schedule.describe()).action.args;
  const refusalOf = async (routine) => (await callActivity(world.client, 'startRoutine', routine)).failure;
  const forged = { ...signed, payload: { ...signed.payload, runbook: 'switchover' } };
  expect(await refusalOf(forged)).toContain('not signed');

  await world.reconfigure({ backups: { folder: backups.folder } });
  await expect.poll(() => schedule.describe().catch(({ name }) => name)).toBe('ScheduleNotFoundError');
  expect(await refusalOf(signed)).toContain('has no schedule for backup on orders');
});

test('the scratch server goes on Cancel, on a rejection, and when its worker is killed', async () => {
  const mistake = mistakeIn('shop');
  await inStep(mistake.before);
  await backUp(world);
  const { skip } = await mistake.make(db1());
  const command = `recover-database orders db=shop skip=${skip}`;
  const scratchRuns = () => expect.poll(() => processesWith(world.folders.scratch).length).toBeGreaterThan(0);

  const killed = await world.approved(command);
  await scratchRuns();
  await world.worker.kill();
  await expect.poll(() => [...processesWith(world.folders.scratch), ...readdirSync(world.folders.scratch)]).toEqual([]);
  await world.startWorker();
  await killed.shows(/Next: Load the rebuilt/);
  await killed.press('reject');
  await killed.reaches('rejected');
  await expectNoScratch(world);

  const cancelled = await world.approved(command);
  await scratchRuns();
  await world.slack.command(USERS.operator, `/dba cancel ${cancelled.id}`);
  await cancelled.reaches('cancelled');
  await expectNoScratch(world);
  expect(await databasesOn(db1())).toEqual(['other', 'shop']);
});

test('a worker that stands still for longer than other steps allow keeps its dump', async () => {
  await world.db('db2').sql('SET GLOBAL super_read_only = OFF');
  const blocker = await holding(world.db('db2'), undefined, 'LOCK TABLES shop.orders WRITE');
  const run = await world.approved('backup orders member=db2');
  const waiting =
    "SELECT 1 FROM information_schema.processlist WHERE user = 'dbabot_data' AND state LIKE '%metadata lock'";
  await expect.poll(() => world.db('db2').sql(waiting)).not.toEqual([]);
  world.worker.signal('SIGSTOP');
  const handle = await world.handleOf(run);
  const silence = async () => {
    const [{ lastHeartbeatTime, lastStartedTime, attempt }] = (await handle.describe()).raw.pendingActivities;
    return attempt > 1 ? Infinity : Date.now() / 1000 - Number((lastHeartbeatTime ?? lastStartedTime).seconds);
  };
  await expect.poll(silence).toBeGreaterThan(8);
  await blocker.end();
  world.worker.signal('SIGCONT');
  await run.reaches('succeeded');
  expect((await run.records('intent')).map(({ data }) => data.attempt)).toEqual([1, 1]);
});
