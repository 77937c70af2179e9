import { expect, onTestFinished, test } from 'vitest';
import { $ } from 'zx/core';
import { builtIn } from '../../../runbooks/registry.js';
import { clusterFrom } from '../../support/config.js';
import { useDirect } from '../../support/direct.js';
import {
  delay,
  enableSemiSync,
  expectNoLoss,
  expectPrimary,
  holding,
  plantErrant,
  replicaStatus,
  statusOf,
  writableMembers,
} from '../../support/mysql.js';
import { rolesInMetadata, SHELL_LOGIN, startBlankForShell } from '../../support/mysqlsh.js';
import { SLOW } from '../../support/slow.js';

let set;
let shell;
const world = useDirect({
  mysql: false,
  async setUp(site) {
    ({ set, shell } = await startBlankForShell(site));
  },
});

const db = (name) => set.member(name);
const succeeds = async (command) => (await world.approved(command)).reaches('succeeded');
const writing = () => world.writer(set.accounts.app, set);

async function roles() {
  const [from] = await writableMembers(set);
  const [to, third] = set.members.map(({ name }) => name).filter((name) => name !== from);
  return { from, to, third };
}

async function expectWhole(primary, except = []) {
  await expectPrimary(set, primary, { except });
  const names = set.members.map(({ name }) => name).filter((name) => !except.includes(name));
  const expected = Object.fromEntries(names.map((name) => [name, name === primary ? 'PRIMARY' : 'SECONDARY']));
  expect(await rolesInMetadata(set, db(primary))).toEqual(expected);
}

test('blank servers become an InnoDB ReplicaSet, and gain a member', async () => {
  const created = await world.approved('create-replicaset orders kind=innodb without=db3');
  await created.shows(/Next: Restart db1 and db2/);
  await (await created.approve()).reaches('succeeded');
  expect(await rolesInMetadata(set, db('db1'))).toEqual({ db1: 'PRIMARY', db2: 'SECONDARY' });
  expect(await world.ask('status orders')).toMatch(/orders: InnoDB ReplicaSet[\s\S]*db3 .*not in the set/);

  const added = await world.approved('add-replica orders member=db3');
  await added.shows(/Next: Restart db3/);
  await (await added.approve()).reaches('succeeded');
  await expectWhole('db1');
  expect(await added.statements()).toContain(
    `db1: mysqlsh -- rs add-instance ${db('db3').address} --recoveryMethod=incremental`,
  );
}, 240_000);

test('a switchover goes through Shell, loses no write, and says what Shell weakens', async () => {
  const { to } = await roles();
  const writer = await writing();
  const run = await world.planned(`switchover orders to=${to} max-pause=60s`);
  expect(run.text).toMatch(/MySQL Shell makes the switch[\s\S]*Still guaranteed[\s\S]*Weaker through Shell/);
  const freezing = shell.freezeAt('* Updating metadata');
  await run.approve();
  const signal = await freezing;
  const commandLines = (await $({ quiet: true })`ps -A -ww -o args`)
    .lines()
    .filter((line) => line.includes('set-primary-instance'));
  signal('SIGCONT');
  expect(commandLines.join()).toContain('dbabot_shell@');
  expect(commandLines.join()).not.toContain(SHELL_LOGIN.password);

  await run.reaches('succeeded');
  await expectNoLoss(writer, db(to));
  await expectWhole(to);
  expect(JSON.stringify(await run.records('outcome'))).toContain('was promoted to PRIMARY');
});

test('without mysqlsh on the worker it refuses, and says why', async () => {
  const cluster = clusterFrom(world.lab, { ...set.config, mysqlsh: { ...shell.config, command: './no-mysqlsh' } });
  const { to } = await roles();
  for (const runbook of ['switchover', 'rebuild-replica', 'remove-replica']) {
    const params = runbook === 'switchover' ? {} : { member: to };
    const { checks } = await builtIn.plan({ runbook, cluster: 'orders', params }, cluster);
    expect(checks.filter(({ status }) => status === 'fail')).toMatchObject([
      { title: 'MySQL Shell is installed', remedy: expect.stringContaining('Router would keep sending writes') },
    ]);
  }
});

test('a Shell that exits 0 and does nothing is not believed', async () => {
  const { from, to } = await roles();
  shell.pretend();
  await (await world.approved(`switchover orders to=${to}`)).reaches('rolled-back');
  await (await world.approved(`remove-replica orders member=${to}`)).reaches('rolled-back');
  await expectWhole(from);
});

test.each(['from', 'third'])(
  'a long query (on: %s) is refused in the plan, and one that begins later is killed and named',
  SLOW,
  async (role) => {
    const { to, [role]: slow } = await roles();
    const writer = await writing();
    const reader = await holding(db(slow), set.accounts.app);
    onTestFinished(() => reader.destroy());
    const longQuery = () => reader.query('SELECT SLEEP(600) FROM shop.orders LIMIT 1').catch(() => {});
    const first = longQuery();
    await expect
      .poll(() => world.ask(`plan switchover orders to=${to}`))
      .toMatch(new RegExp(`stall Shell's global lock\nFound: connection ${reader.threadId}`));
    await db(slow).sql('KILL QUERY ?', [reader.threadId]);
    await first;

    const freezing = shell.freezeAt('* Acquiring locks in');
    const run = await world.approved(`switchover orders to=${to} max-pause=5s`);
    const signal = await freezing;
    const second = longQuery();
    await expect
      .poll(() =>
        db(slow).value("(SELECT COUNT(*) FROM performance_schema.threads WHERE processlist_state = 'User sleep')"),
      )
      .toBe(1);
    signal('SIGCONT');
    await run.reaches('succeeded');
    expect(run.text).toMatch(
      new RegExp(`Killed: The query of connection ${reader.threadId} .* on ${slow} held Shell up`),
    );
    await second;
    await expectNoLoss(writer, db(to));
    await expectWhole(to);
  },
);

test('an account that lacks what Shell needs is named by the plan', async () => {
  await world.reconfigure({
    clusters: { orders: { ...world.clusters.orders, mysqlsh: { command: shell.config.command } } },
  });
  expect(await world.refused('switchover orders')).toMatch(
    /dbabot lacks REPLICATION SLAVE, CREATE USER.*mysql-grants-shell.sql/s,
  );
});

test('without TLS, Shell logs in after the servers have forgotten its password', async () => {
  const { from, to } = await roles();
  await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, tls: 'off' } } });
  await db(from).sql('FLUSH PRIVILEGES');
  await set.awaitInStep(db(from));
  await succeeds(`switchover orders to=${to}`);
  await expectWhole(to);
});

test.each([
  ['after the metadata update', () => '* Acquiring locks in'],
  ['after the fence', () => '** Acquiring global lock at SECONDARIES'],
  ['while it repoints the old primary', ({ from }) => `source of ${db(from).address}`],
  ['while it repoints a third member', ({ third }) => `source of ${db(third).address}`],
])('a Shell that is killed %s has its switch finished', async (_, lineOf) => {
  const cast = await roles();
  const writer = await writing();
  const freezing = shell.freezeAt(lineOf(cast));
  const run = await world.approved(`switchover orders to=${cast.to}`);
  (await freezing)('SIGKILL');
  await run.reaches('succeeded');
  await expectNoLoss(writer, db(cast.to));
  await expectWhole(cast.to);
});

test('a Shell that hangs with writes stopped is ended, and its switch finished', async () => {
  const { to } = await roles();
  const writer = await writing();
  const freezing = shell.freezeAt('** Acquiring global lock at SECONDARIES');
  const run = await world.approved(`switchover orders to=${to} max-pause=1s`);
  await freezing;
  await run.reaches('succeeded');
  await expectNoLoss(writer, db(to));
  await expectWhole(to);
});

test('a third member that hangs while Shell repoints it does not keep writes stopped, and the receipt has the pause', async () => {
  const { to, third } = await roles();
  const writer = await world.writer(set.accounts.app, { members: set.members.filter(({ name }) => name !== third) });
  const freezing = shell.freezeAt(`source of ${db(third).address}`);
  const run = await world.approved(`switchover orders to=${to} max-pause=4s`);
  const signal = await freezing;
  db(third).process.signal('SIGSTOP');
  onTestFinished(() => db(third).process.signal('SIGCONT'));
  signal('SIGCONT');
  await expectNoLoss(writer, db(to));

  db(third).process.signal('SIGCONT');
  await run.shows(/Succeeded|Needs attention/);
  if (run.state === 'needs-attention') await run.press('retry');
  await run.reaches('succeeded');
  await expectWhole(to);
  // Shell is ended when its time is nearly up, and no sooner.
  expect((await run.figure('Write pause')).value).toBeGreaterThan(3000);
});

test('Shell outlives an attempt that is replaced, and the next one waits for it', async () => {
  const { to } = await roles();
  const freezing = shell.freezeAt('* Acquiring locks in');
  const run = await world.approved(`switchover orders to=${to} max-pause=60s`);
  const signal = await freezing;
  await run.replaceAttempt();
  await run.shows(/waiting: MySQL Shell is still at work/);
  signal('SIGCONT');
  await run.reaches('succeeded');
  await expectWhole(to);
  expect((await run.statements()).filter((statement) => statement.includes('mysqlsh'))).toHaveLength(1);
});

test('a member is rebuilt, removed and added again, with the metadata in step', async () => {
  const { from, third } = await roles();
  await plantErrant(db(third), 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:1');
  await db(third).disconnect();
  await succeeds(`rebuild-replica orders member=${third}`);
  await expectWhole(from);
  await succeeds(`remove-replica orders member=${third}`);
  await expectWhole(from, [third]);
  expect(await replicaStatus(db(third))).toBeUndefined();
  await succeeds(`add-replica orders member=${third}`);
  await expectWhole(from);
});

test('semi-sync follows a switch through Shell', async () => {
  const { from, to, third } = await roles();
  await enableSemiSync({ members: [from, to, third].map(db) });
  const writer = await writing();
  await succeeds(`switchover orders to=${to}`);
  await expectNoLoss(writer, db(to));
  await expectWhole(to);
  expect(await statusOf(db(to), 'Rpl_semi_sync_source_status')).toBe('ON');
  expect(await statusOf(db(from), 'Rpl_semi_sync_source_status')).toBe('OFF');
});

test('a failover goes through Shell, and the invalidated primary is rejoined', async () => {
  const { from, to, third } = await roles();
  await delay(db(third), 3600);
  await db(from).sql("INSERT INTO shop.orders VALUES ('late', 1)");
  await set.awaitInStep(db(from), [db(to)]);
  const last = await db(from).value('@@gtid_executed');
  const hasReceived = async () =>
    (
      await db(third).sql('SELECT GTID_SUBSET(?, CONCAT(@@gtid_executed, ",", ?)) AS has', [
        last,
        (await replicaStatus(db(third))).Retrieved_Gtid_Set,
      ])
    )[0].has;
  await expect.poll(hasReceived).toBe(1);
  await db(from).process.kill();
  for (const name of [to, third])
    await expect.poll(async () => (await replicaStatus(db(name))).Replica_IO_Running).not.toBe('Yes');
  for (const params of ['', `without=${third}`])
    expect(await world.refused(`failover orders to=${to} ${params}`)).toContain(
      `${third}: MySQL Shell would wait for it`,
    );
  await db(third).sql(
    'STOP REPLICA SQL_THREAD; CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 0; START REPLICA SQL_THREAD',
  );
  await succeeds(`failover orders to=${to}`);
  await expectWhole(to, [from]);
  expect(await world.ask('plan switchover orders')).toContain(`Make ${third} the primary`);

  await db(from).launch();
  expect(await world.ask('status orders')).toMatch(new RegExp(`2 WRITABLE PRIMARIES[\\s\\S]*member=${from}`));
  await succeeds(`rejoin-replica orders member=${from}`);
  await expectWhole(to);
});

test('a dead member blocks a switch through Shell until it is removed', async () => {
  const { to, third } = await roles();
  await db(third).process.kill();
  expect(await world.refused(`switchover orders to=${to} without=${third}`)).toContain('Use remove-replica first');
  await succeeds(`remove-replica orders member=${third}`);
  await succeeds(`switchover orders to=${to}`);
  await expectWhole(to, [third]);
});
