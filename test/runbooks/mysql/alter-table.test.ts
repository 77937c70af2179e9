import { beforeEach, describe, expect, test } from 'vitest';
import { buttonsOf } from '../../../infra/lab/slack/local-slack.js';
import { tablesIn } from '../../support/data.js';
import { useDirect } from '../../support/direct.js';
import { delay, expectNoLoss, expectPrimary, holding, locally, writableMembers } from '../../support/mysql.js';
import {
  ADD_INDEX,
  ADD_NOTE,
  definitionOn,
  sharedDefinition,
  tableOf,
  WIDEN,
  withSchemaTools,
} from '../../support/schema.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect({ proxied: true, setUp: (world) => withSchemaTools(world) });
const db1 = () => world.db('db1');
const alter = (change, more = '') => `alter-table orders table=shop.t change="${change}" ${more}`;
const sent = async (run, pattern) => (await run.statements()).filter((each) => pattern.test(each));
const reader = (member = db1()) => holding(member, world.set.accounts.app, 'BEGIN', 'SELECT * FROM shop.t LIMIT 1');

let original;
beforeEach(async () => {
  await db1().sql(tableOf(300));
  original = await sharedDefinition(world.set);
});

async function expectUntouched() {
  expect(await sharedDefinition(world.set)).toBe(original);
  await expectTidy();
}

async function expectTidy(primary = db1()) {
  expect(await tablesIn(primary, 'shop')).toEqual(['orders', 't']);
  expect(await primary.sql('SHOW TRIGGERS FROM shop')).toEqual([]);
}

describe('through the primary', () => {
  test('the plan touches nothing, an instant change reaches every member, and a second run is unchanged', async () => {
    const executed = await db1().value('@@gtid_executed');
    const run = await world.planned(ADD_NOTE);
    expect(run.text).toMatch(/Method: instant.*\n.*about 300 rows. Free disk needed: none.\n.*No data is lost/);
    expect(run.text).toMatch(/\+ +note text/);
    expect(await db1().value('@@gtid_executed')).toBe(executed);

    await (await run.approve()).reaches('succeeded');
    expect(await sharedDefinition(world.set)).toContain('`note` text');
    expect(await run.statements()).toEqual(['db1: ALTER TABLE `shop`.`t` ALGORITHM=INSTANT, ADD COLUMN note TEXT']);
    await (await world.request(ADD_NOTE)).reaches('unchanged');
  });

  test('it names a blocker with a Kill button, and lets other queries by', async () => {
    const blocker = await reader();
    const run = await world.approved(ADD_NOTE);
    await run.shows(new RegExp(`metadata lock of shop.t, which is held on db1 by session ${blocker.threadId} `));
    // Behind a bare ALTER, this would wait until the blocker is gone.
    await db1().sql('SET lock_wait_timeout = 30; UPDATE shop.t SET amount = 0 WHERE id = 1');
    expect(await definitionOn(db1())).toBe(original);

    const kill = buttonsOf(run.card.blocks).find(({ text }) => text.text === `Kill ${blocker.threadId}`);
    await (await world.approved(kill.value)).reaches('succeeded');
    await run.reaches('succeeded');
  });

  test('a blocker on a replica holds it back too, until its time is up or someone cancels', async () => {
    const [run, other] = [await world.planned(`${ADD_NOTE} lock-wait=1s`), await world.planned(ADD_NOTE)];
    const { threadId } = await reader(world.db('db3'));
    const isOld = `(SELECT time FROM information_schema.processlist WHERE id = ${threadId}) >= 3`;
    await expect.poll(() => world.db('db3').value(isOld)).toBe(1);
    await (await run.approve()).reaches('rolled-back');
    expect(run.text).toContain(`It gave up after waiting 1 s for the metadata lock of shop.t, which is held on db3`);
    await (await other.approve()).shows(/which is held on db3/);
    await other.press('cancel');
    await other.reaches('cancelled');
    await expectUntouched();
  });

  test.each([
    ['an index', ADD_INDEX],
    ['a rebuild', alter('FORCE')],
  ])('%s whose answer is lost is not made twice', async (_, command) => {
    const run = await world.planned(command);
    expect(run.text).toContain('Method: inplace');
    const caught = world.proxies.db1.catch(/ALTER TABLE/);
    await run.approve();
    const statement = await caught;
    await statement.swallow();
    statement.cut();
    await run.reaches('succeeded');
    expect(await sent(run, /ALTER TABLE/)).toHaveLength(1);
    await sharedDefinition(world.set);
  });

  test('a statement of an attempt that was replaced cannot take effect later', async () => {
    const run = await world.planned(alter('FORCE'));
    const caught = world.proxies.db1.catch(/ALTER TABLE/);
    const before = await db1().value('@@gtid_executed');
    await run.approve();
    const late = await caught;
    await run.replaceAttempt();
    await run.reaches('succeeded');
    await late.swallow();
    expect(await db1().sql('SELECT GTID_SUBTRACT(@@gtid_executed, ?) AS more', [before])).toEqual([
      { more: expect.stringMatching(/:\d+$/) },
    ]);
  });

  test('a loss is counted, and has its own approval', async () => {
    const run = await world.planned(alter('DROP COLUMN name'));
    expect(run.text).toContain('Data can be lost: every value of the column name.');
    await (await run.approve()).shows(
      /Held in name: 300 values[\s\S]*Next: Accept the loss|Next: Accept the loss[\s\S]*300 values/,
    );
    await expectUntouched();
    await (await run.approve()).reaches('succeeded');
    expect(await sharedDefinition(world.set)).not.toContain('`name`');
  });

  test('MySQL refuses a unique key over duplicates, and no value is shown', SLOW, async () => {
    await db1().sql("UPDATE shop.t SET name = 'secret-twice' WHERE id <= 3");
    const run = await world.approved(alter('ADD UNIQUE KEY once (name)'));
    await run.shows(/Duplicates in name: 2 rows/);
    await (await run.approveAt('Accept the loss')).reaches('rolled-back');
    expect(run.text + JSON.stringify(await run.records())).not.toContain('secret');
    await expectUntouched();
  });

  test('a definition that changes after the plan stops the run', async () => {
    const run = await world.planned(ADD_NOTE);
    await db1().sql('ALTER TABLE shop.t ADD COLUMN other INT');
    await (await run.approve()).reaches('stale');
    expect(await run.statements()).toEqual([]);
  });

  test('what cannot be done is refused', SLOW, async () => {
    expect(await world.refused('alter-table orders table=shop.order change=FORCE')).toContain('Did you mean orders?');
    expect(await world.refused('alter-table orders table=mysql.user change=FORCE')).toContain("the server's own");
    expect(await world.refused(alter('ADD COLUMN note TXT'))).toContain('You have an error in your SQL syntax');
    expect(await world.refused(`${ADD_INDEX} method=instant`)).toContain('it takes more than metadata');
    expect(await world.refused(`${ADD_NOTE} method=rolling`)).toContain('only for rebuilds, and for plain indexes');
    expect(await world.ask(alter('ADD COLUMN a INT; DROP TABLE shop.orders'))).toContain('one statement');

    await db1().sql('CREATE TRIGGER shop.tidy BEFORE INSERT ON shop.t FOR EACH ROW SET NEW.name = TRIM(NEW.name)');
    expect(await world.refused(alter('DROP COLUMN name'))).toMatch(
      /tidy. Expected: no trigger that names a column which goes/,
    );
    await db1().sql('CREATE TABLE shop.child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id))');
    expect(await world.refused(WIDEN)).toMatch(/foreign keys of shop.child refer to it.*it has the triggers tidy/);

    await locally(world.db('db3'), 'ALTER TABLE shop.t ADD INDEX own (name)');
    expect(await world.refused(ADD_NOTE)).toContain('one on db1 and db2, and another one on db3');
  });

  test('a table that has used up its instant changes is rebuilt', SLOW, async () => {
    await db1().sql('ALTER TABLE shop.t ADD COLUMN x INT; ALTER TABLE shop.t DROP COLUMN x;'.repeat(32));
    await world.set.awaitInStep(db1());
    const run = await world.planned(ADD_NOTE);
    expect(run.text).toMatch(/Method: inplace.*used up its 64 instant changes/);
    await (await run.approve()).reaches('succeeded');
  });

  test('partitions are added and dropped, and a delayed replica is not waited for', SLOW, async () => {
    await db1().sql(
      'ALTER TABLE shop.t PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (100), PARTITION p1 VALUES LESS THAN (1000))',
    );
    await world.set.awaitInStep(db1());
    await delay(world.db('db3'), 3600);
    const add = alter('ADD PARTITION (PARTITION p2 VALUES LESS THAN (2000))');
    await (await world.approved(add)).reaches('succeeded');
    await (await world.request(add)).reaches('unchanged');
    const run = await world.approved(alter('DROP PARTITION p0'));
    await run.shows(/Held in p0: 99 rows/);
    await (await run.approveAt('Accept the loss')).reaches('succeeded');
    expect(await world.db('db2').value('(SELECT COUNT(*) FROM shop.t)')).toBe(201);
  });
});

describe('rolling', () => {
  const ROLLING = `${ADD_INDEX} method=rolling to=db2`;
  const having = async () => {
    const all = await Promise.all(world.set.members.map((member) => definitionOn(member)));
    return world.set.members.filter((_, at) => all[at].includes('by_name')).map(({ name }) => name);
  };

  test('each member gets the index outside the binary log, and the primary only after a switchover', async () => {
    const writer = await world.writer();
    const run = await world.approved(ROLLING);
    await run.shows(/Next: Switch over to db2/);
    expect(await having()).toEqual(['db2', 'db3']);
    expect(await writableMembers(world.set)).toEqual(['db1']);
    await (await run.approve()).reaches('succeeded');

    await expectNoLoss(writer, world.db('db2'));
    await expectPrimary(world.set, 'db2');
    expect(await having()).toEqual(['db1', 'db2', 'db3']);
    for (const member of world.set.members)
      expect(JSON.stringify(await member.sql('SHOW BINLOG EVENTS')), member.name).not.toContain('by_name');
  });

  test('a rejected switchover changes the replicas back', async () => {
    const run = await world.approved(ROLLING);
    await run.shows(/Next: Switch over/);
    await run.press('reject');
    await run.reaches('rejected');
    await expectUntouched();
    await expectPrimary(world.set, 'db1');
  });

  test('a replica stays read-only throughout, and is fenced again after a lost connection', async () => {
    const run = await world.planned(ROLLING);
    const caught = world.proxies.db2.catch(/ALTER TABLE/);
    await run.approve();
    const statement = await caught;
    expect(await world.db('db2').value('@@read_only')).toBe(1);
    await statement.swallow();
    statement.cut();
    await run.shows(/Next: Switch over/);
    expect(await sent(run, /db2: ALTER TABLE/)).toHaveLength(1);
    await expectPrimary(world.set, 'db1');
  });

  test('a member that has become writable is left alone', async () => {
    const run = await world.planned(ROLLING);
    const caught = world.proxies.db2.catch(/ALTER TABLE/);
    await run.approve();
    const statement = await caught;
    await world.db('db3').sql('SET GLOBAL read_only = OFF');
    statement.send();
    await run.shows(/db3 is no longer a replica/);
    await expect.poll(() => run.state).toBe('rolled-back');
    expect(await having()).toEqual([]);
    expect(await writableMembers(world.set)).toEqual(['db1', 'db3']);
  });

  test('it is chosen for a large table, and finishes what an earlier run left half done', SLOW, async () => {
    await db1().sql(`DROP TABLE shop.t; ${tableOf(400_000)}`);
    await world.set.awaitInStep(db1());
    await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, maxLag: '1s' } } });
    expect((await world.planned(ADD_INDEX)).text).toMatch(
      /Method: rolling.*Not inplace: at .* replicas would fall about/,
    );
    expect((await world.planned(`${ADD_INDEX} without=db3`)).text).toMatch(/Method: copy.*db3 would never get it/);
    expect((await world.planned(`${ADD_INDEX} method=inplace`)).text).toMatch(/⚠️.*\n?.*replicas would fall about/);

    await locally(world.db('db2'), 'ALTER TABLE shop.t ADD INDEX by_name (name)');
    await db1().sql('SET sql_log_bin = 0; ALTER TABLE shop.t ADD INDEX by_name (name); SET sql_log_bin = 1');
    expect(await world.refused(`${ADD_INDEX} method=inplace`)).toContain('it would stop replication on db1 and db2');
    await (await world.approved(ADD_INDEX)).reaches('succeeded');
    expect(await having()).toEqual(['db1', 'db2', 'db3']);
    await expectPrimary(world.set, 'db1');
  });

  test('a rebuild gives the space back on every member', SLOW, async () => {
    await db1().sql(`DROP TABLE shop.t; ${tableOf(100_000)}; DELETE FROM shop.t WHERE id > 10`);
    await world.set.awaitInStep(db1());
    const run = await world.approved(alter('ENGINE=InnoDB', 'method=rolling'));
    await (await run.approveAt('Switch over')).reaches('succeeded');
    const { before, after } = await run.figure('Size');
    expect(after).toBeLessThan(before / 10);
    expect(await sent(run, /ALTER TABLE/)).toHaveLength(3);
  });
});

describe('copy', () => {
  const atSwap = async (command = WIDEN) => {
    const run = await world.approved(command);
    await run.shows(/Next: Swap/);
    return run;
  };
  const rowsOn = (member) => member.sql('SELECT * FROM shop.t ORDER BY id');

  test('writes that are made until the swap are in the new table, and nothing is left', async () => {
    const run = await atSwap();
    expect(run.text).toContain('Compared: 300 rows, all the same in the copy');
    expect(await definitionOn(db1())).toBe(original);
    await db1().sql(
      "INSERT INTO shop.t VALUES (301, 'new', 1); UPDATE shop.t SET id = 400 WHERE id = 1; DELETE FROM shop.t WHERE id = 2",
    );
    const rows = await rowsOn(db1());
    await (await run.approve()).reaches('succeeded');
    expect(await sharedDefinition(world.set)).toContain('`amount` bigint');
    for (const member of world.set.members) expect(await rowsOn(member)).toEqual(rows);
    await expectTidy();
  });

  test('a rejected swap leaves nothing, and meanwhile no other change is planned', async () => {
    const run = await atSwap();
    expect(await world.refused(ADD_NOTE)).toMatch(
      /drop these from shop on db1, in this order: (trigger pt_osc_shop_t_\w+,? ){3}and table \w*t_dbabot_new\./,
    );
    await run.press('reject');
    await run.reaches('rejected');
    await expectUntouched();
  });

  test.each([
    ['TRUNCATE shop.t', 'shop.t was emptied or altered'],
    ['DROP TRIGGER shop.pt_osc_shop_t_ins', 'The triggers of shop.t have changed'],
  ])('after %s the copy is not swapped in', async (statement, why) => {
    const run = await atSwap();
    await db1().sql(statement);
    await (await run.approve()).reaches('rolled-back');
    expect(run.text).toContain(why);
    await expectUntouched();
  });

  test('a swap whose answer is lost is not made twice', async () => {
    const run = await atSwap();
    const caught = world.proxies.db1.catch(/RENAME TABLE/);
    await run.approve();
    const statement = await caught;
    await statement.swallow();
    statement.cut();
    await run.reaches('succeeded');
    expect(await sharedDefinition(world.set)).toContain('`amount` bigint');
    await expectTidy();
  });

  test('a copy that differs from the table is not offered', async () => {
    const run = await world.planned(WIDEN);
    const caught = world.proxies.db1.catch(/ANALYZE TABLE `shop`.`t_dbabot_new`$/);
    await run.approve();
    const statement = await caught;
    await db1().sql(
      "DELETE FROM shop.t_dbabot_new WHERE id = 5; UPDATE shop.t_dbabot_new SET name = 'SECRET-6' WHERE id = 6",
    );
    statement.send();
    await run.reaches('rolled-back');
    expect(run.text).toContain('The copy lacks 1 row and has another name in 1 row');
    await expectUntouched();
  });

  test('the tool of a replaced attempt is ended, and Cancel leaves nothing', async () => {
    const run = await world.planned(WIDEN);
    const first = world.proxies.db1.catch(/INSERT LOW_PRIORITY IGNORE/);
    await run.approve();
    await first;
    const second = world.proxies.db1.catch(/INSERT LOW_PRIORITY IGNORE/);
    await run.replaceAttempt();
    const late = await second;
    await run.press('cancel');
    await run.reaches('cancelled');
    await late.swallow();
    await expectUntouched();
  });

  test('its triggers do not make queries pile up either', SLOW, async () => {
    const run = await world.planned(WIDEN);
    const caught = world.proxies.db1.catch(/CREATE TRIGGER/);
    await run.approve();
    const statement = await caught;
    const blocker = await reader();
    statement.send();
    await run.shows(new RegExp(`which is held on db1 by session ${blocker.threadId} `));
    await db1().sql('SET lock_wait_timeout = 30; UPDATE shop.t SET amount = 0 WHERE id = 1');
    await blocker.query('COMMIT');
    await (await run.approveAt('Swap')).reaches('succeeded');
  });

  test('it stands still while a replica is behind, and while the run is paused', SLOW, async () => {
    await db1().sql(`DROP TABLE shop.t; ${tableOf(600_000)}`);
    await world.set.awaitInStep(db1());
    await world.reconfigure({ clusters: { orders: { ...world.clusters.orders, maxLag: '1s' } } });
    const run = await world.planned(WIDEN);
    const caught = world.proxies.db1.catch(/INSERT LOW_PRIORITY IGNORE/);
    await run.approve();
    const statement = await caught;
    await world.db('db3').sql('STOP REPLICA SQL_THREAD');
    await run.shows(/\d+%/);
    statement.send();
    await run.shows(/db3 does not replicate/);
    run.view.state = 'paused';
    await world.db('db3').sql('START REPLICA SQL_THREAD');
    await run.shows(/until the run is resumed/);
    expect(await db1().value('(SELECT COUNT(*) FROM shop.t_dbabot_new)')).toBeLessThan(600_000);
    run.view.state = 'running';
    await run.shows(/\d+%, about \d+ \w+ left/);
    await (await run.approveAt('Swap')).reaches('succeeded');
  });

  test('the gate before the swap says what a narrower type and a unique key have cost', SLOW, async () => {
    await db1().sql(
      "ALTER TABLE shop.t MODIFY amount DECIMAL(8,2); UPDATE shop.t SET amount = 1.25 WHERE id > 296; UPDATE shop.t SET name = 'twice' WHERE id <= 3",
    );
    await world.set.awaitInStep(db1());
    const run = await world.approved(alter("MODIFY amount INT COMMENT 'Größe', ADD UNIQUE KEY once (name)"));
    await (await run.approveAt('Accept the loss')).shows(/Next: Swap/);
    expect(run.text).toMatch(/Lost at the swap: 2 rows, as duplicates[\s\S]*Cut or rounded in amount: 4 values/);
    await (await run.approve()).reaches('succeeded');
    expect(await sharedDefinition(world.set)).toContain('Größe');
  });

  test('a NULL that the copy has made into a zero is not accepted', SLOW, async () => {
    await db1().sql('UPDATE shop.t SET amount = NULL WHERE id = 1');
    const run = await (await world.approved(alter('MODIFY amount BIGINT NOT NULL'))).reaches('rolled-back');
    expect(run.text).toMatch(/amount/);
    await expectUntouched();
  });

  test('after a change of primary, the copy is removed on the new primary', SLOW, async () => {
    const run = await atSwap();
    await world.set.awaitInStep(db1());
    await (await world.approved('switchover orders to=db2')).reaches('succeeded');
    await (await run.approve()).reaches('stale');
    await expectTidy(world.db('db2'));
    await expectPrimary(world.set, 'db2');
  });
});
