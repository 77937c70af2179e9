import { describe, expect, test } from 'vitest';
import { useDirect } from '../../support/direct.js';
import {
  enableSemiSync,
  expectNoLoss,
  expectSwitched,
  holding,
  settingOf,
  statusOf,
  writableMembers,
} from '../../support/mysql.js';
import { FENCE, PROMOTION } from '../../support/sql-proxy.js';

const world = useDirect({ proxied: true });
const { proxies } = world;

const stoppedAt = (...where) => world.switchoverStoppedAt(...where);

const expectEnding = (...ending) => expectSwitched(world, ...ending);

const waitingFences = () =>
  world.db('db1').value("(SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'SET PERSIST super%')");

describe('the candidate stalls after the fence', () => {
  test('its applier is blocked: writes return to the old primary', async () => {
    const { run, writer, statement } = await stoppedAt('db1', FENCE, { params: 'max-pause=3s' });
    const blocker = await holding(world.db('db2'), undefined, 'LOCK TABLES shop.orders READ');
    await world.db('db1').sql("INSERT INTO shop.orders VALUES ('late', 1)");
    statement.send();
    await run.reaches('rolled-back');
    expect(run.text).toMatch(/db2 did not apply the last transactions in time.*at most 3 s.*Writes were paused for/);
    await blocker.end();
    await expectEnding(run, writer, 'rolled-back', 'db1');
  });

  test('it is frozen: writes return all the same', async () => {
    const { run, writer, statement } = await stoppedAt('db1', /SELECT @@global.gtid_executed/, {
      params: 'max-pause=3s',
      after: FENCE,
    });
    world.db('db2').process.signal('SIGSTOP');
    expect(await world.db('db1').value('@@super_read_only')).toBe(1);
    statement.send();
    await expect.poll(() => world.db('db1').value('@@read_only')).toBe(0);
    world.db('db2').process.signal('SIGCONT');
    await expectEnding(run, writer, 'rolled-back', 'db1');
  });

  test('under semi-sync with two acknowledgers, every setting and receiver is put back', async () => {
    await enableSemiSync(world.set, { acknowledgements: 2 });
    const { run, writer, statement } = await stoppedAt('db2', PROMOTION);
    expect(await statusOf(world.db('db2'), 'Rpl_semi_sync_source_clients')).toBe('2');
    expect(await statusOf(world.db('db2'), 'Rpl_semi_sync_source_status')).toBe('ON');
    const movingBack = proxies.db3.catch(/STOP REPLICA IO_THREAD/);
    statement.cut();
    const moveBack = await movingBack;
    // A write that reached db3 by way of db2 would never be acknowledged to db1.
    expect(await writableMembers(world.set)).toEqual([]);
    moveBack.send();
    await expectEnding(run, writer, 'rolled-back', 'db1');
    expect(
      await world.db('db2').value('CONCAT(@@rpl_semi_sync_source_enabled, " ", @@rpl_semi_sync_source_timeout)'),
    ).toBe('0 10000');
    expect(await world.db('db1').value('CONCAT(@@rpl_semi_sync_source_enabled, @@rpl_semi_sync_replica_enabled)')).toBe(
      '10',
    );
  });
});

describe('the fate of the promotion is unknown', () => {
  test('its reply is lost: the switch stands, with the writes that the candidate took meanwhile', async () => {
    const { run, writer, statement } = await stoppedAt('db2', PROMOTION);
    statement.swallow();
    await expect.poll(() => writer.acknowledged.at(-1).member).toBe('db2');
    statement.cut();
    await expectEnding(run, writer, 'succeeded', 'db2');
    expect(run.text).toMatch(/Write pause: about \d/);
  });

  test('it is delayed in the network: it can no longer land once the old primary has reopened', async () => {
    const { run, writer, statement } = await stoppedAt('db2', PROMOTION, { params: 'max-pause=3s' });
    await run.reaches('rolled-back');
    statement.send();
    await expectEnding(run, writer, 'rolled-back', 'db1');
    expect((await run.statements()).join('\n')).toMatch(
      /db2: KILL CONNECTION \d+\n.*db1: SET GLOBAL super_read_only = OFF/,
    );
  });

  test('the candidate cannot be asked: the old primary stays fenced, people are told, and it settles by itself', async () => {
    const { run, writer, statement } = await stoppedAt('db2', PROMOTION);
    statement.swallow();
    await expect.poll(() => writableMembers(world.set)).toEqual(['db2']);
    proxies.db2.reset({ down: true });
    await run.reaches('needs-attention');
    expect(run.text).toMatch(/is not settled[\s\S]*db1 \(replica\): read-only[\s\S]*db2 \(unknown\)/);
    expect(await writableMembers(world.set)).toEqual(['db2']);
    proxies.db2.reset();
    await expectEnding(run, writer, 'succeeded', 'db2');
  });
});

describe('something blocks the fence', () => {
  const lockTable = async () => {
    await world.db('db1').sql('CREATE TABLE shop.ledger (id INT PRIMARY KEY)');
    return holding(world.db('db1'), world.set.accounts.app, 'LOCK TABLES shop.ledger WRITE');
  };

  test('a table lock that is there at planning is named, and writes are never paused for it', async () => {
    const blocker = await lockTable();
    const run = await (await world.request('switchover orders to=db2 max-pause=1s')).reaches('awaiting-approval');
    expect(run.text).toContain(`connection ${blocker.threadId} (app@localhost) holds a table lock on shop.ledger`);
    await (await run.approve()).reaches('rolled-back');
    expect(run.text).toContain('Writes were not paused');
    expect((await run.statements()).join()).not.toContain('db1: SET PERSIST super_read_only');
  });

  test('a long write is named too, without its SQL', async () => {
    const blocker = await holding(world.db('db1'), world.set.accounts.app);
    blocker.query("INSERT INTO shop.orders VALUES ('confidential', SLEEP(100))").catch(() => {});
    await expect
      .poll(() => world.ask('plan switchover orders'))
      .toContain(`connection ${blocker.threadId} (app@localhost) has been writing to shop.orders`);
    expect(await world.ask('plan switchover orders')).not.toContain('confidential');
  });

  test('one that comes at the last moment is waited for only briefly, and no fence lands later', async () => {
    const { run, writer, statement } = await stoppedAt('db1', FENCE, { params: 'max-pause=3s' });
    const blocker = await lockTable();
    statement.send();
    await run.reaches('rolled-back');
    expect(run.text).toContain('A long write or a table lock kept db1 from being fenced in time');
    expect(await waitingFences()).toBe(0);
    await blocker.end();
    await expectEnding(run, writer, 'rolled-back', 'db1');
  });

  test('nor does it when the attempt is replaced while its fence waits', async () => {
    const { run, writer, statement } = await stoppedAt('db1', FENCE);
    const blocker = await lockTable();
    statement.swallow();
    await expect.poll(waitingFences).toBe(1);
    await run.replaceAttempt();
    await run.reaches('rolled-back');
    expect(await waitingFences()).toBe(0);
    await blocker.end();
    await expectEnding(run, writer, 'rolled-back', 'db1');
  });

  test('an XA transaction that is prepared at the last moment aborts the cut-over', async () => {
    const { run, writer, statement } = await stoppedAt('db1', FENCE);
    const xa = await holding(
      world.db('db1'),
      undefined,
      "XA START 'x'",
      "INSERT INTO shop.orders VALUES ('xa', 1)",
      "XA END 'x'",
      "XA PREPARE 'x'",
    );
    statement.send();
    await run.reaches('rolled-back');
    await xa.query("XA COMMIT 'x'");
    await xa.end();
    expect(run.text).toContain('An XA transaction is prepared on db1');
    await expectEnding(run, writer, 'rolled-back', 'db1');
    expect(await settingOf(world.db('db1'), 'read_only')).toEqual(['OFF', null]);
  });
});

describe('something else opens a member', () => {
  test('the old primary, before the promotion: there is none', async () => {
    const { run, writer, statement } = await stoppedAt('db1', /XA RECOVER/, { after: FENCE });
    await world.db('db1').sql('SET GLOBAL read_only = OFF');
    statement.send();
    await expectEnding(run, writer, 'rolled-back', 'db1');
    expect(run.text).toContain('Something else made db1 writable during the pause');
    expect((await run.statements()).join()).not.toContain('db2: SET GLOBAL super_read_only = OFF');
  });

  test('the old primary, after the promotion: it is fenced again, and people are told which writes are stranded', async () => {
    const { run, writer, statement } = await stoppedAt('db1', /SELECT @@read_only/, {
      after: /START REPLICA SQL_THREAD/,
    });
    await expectNoLoss(writer, world.db('db2'));
    await world.db('db1').sql("SET GLOBAL read_only = OFF; INSERT INTO shop.orders VALUES ('stray', 1)");
    statement.send();
    await run.reaches('needs-attention');
    const uuid = await world.db('db1').value('@@server_uuid');
    expect(run.text).toMatch(
      new RegExp(`made db1 writable beside db2.*db1 has transactions that db2 lacks: ${uuid}:\\d+`),
    );
    expect(await writableMembers(world.set)).toEqual(['db2']);
  });

  test('the old primary, at the very moment of the promotion', async () => {
    const { run, statement } = await stoppedAt('db2', PROMOTION);
    await world.db('db1').sql('SET GLOBAL read_only = OFF');
    statement.send();
    await run.reaches('needs-attention');
    expect(run.text).toContain('Something made db1 writable after db2 was promoted');
    expect(await writableMembers(world.set)).toEqual(['db2']);
  });

  test('the candidate, during the pause: the old primary is not reopened beside it', async () => {
    const { run, statement } = await stoppedAt('db1', /XA RECOVER/, { after: FENCE });
    await world.db('db2').sql('SET GLOBAL read_only = OFF');
    statement.send();
    await run.reaches('needs-attention');
    expect(await writableMembers(world.set)).toEqual(['db2']);
  });
});

test('the old primary is killed in the pause: it restarts read-only, and then gets its writes back', async () => {
  const { run, writer, statement } = await stoppedAt('db1', /XA RECOVER/, { after: FENCE });
  await world.db('db1').process.kill();
  proxies.db1.down = true;
  statement.cut();
  await world.db('db1').launch();
  expect(await writableMembers(world.set)).toEqual([]);
  proxies.db1.reset();
  await expectEnding(run, writer, 'rolled-back', 'db1');
});

describe('a person takes over from an attempt that is stalled', () => {
  test('and finishes the switch: the old primary is not reopened while the candidate is silent', async () => {
    const { run, writer, statement } = await stoppedAt('db1', /XA RECOVER/, { after: FENCE });
    await world.set.awaitInStep(world.db('db1'));
    await world.db('db2').sql('SET PERSIST super_read_only = OFF, read_only = OFF');
    await world.db('db1').sql('START REPLICA');
    proxies.db2.reset({ down: true });
    statement.cut();
    await run.shows(/settling the cut-over/);
    expect(await writableMembers(world.set)).toEqual(['db2']);
    proxies.db2.reset();
    await expectEnding(run, writer, 'succeeded', 'db2');
  });

  test('and turns it back: the step that repoints does not fence the only writable member', async () => {
    const { run, writer, statement } = await stoppedAt('db1', /GET_LOCK/, { after: /set_time/ });
    await writer.stop();
    await world.db('db2').sql('SET GLOBAL super_read_only = ON');
    await world.db('db1').sql('SET GLOBAL read_only = OFF');
    statement.send();
    await run.reaches('needs-attention');
    expect(run.text).toContain('db2 is not writable and db1 is');
    expect(await writableMembers(world.set)).toEqual(['db1']);
  });
});

describe('the attempt is replaced inside the write pause', () => {
  test('before the promotion: the next one gives writes back', async () => {
    const { run, writer } = await stoppedAt('db2', PROMOTION);
    await run.replaceAttempt(async () => expect(await writableMembers(world.set)).toEqual([]));
    await expectEnding(run, writer, 'rolled-back', 'db1');
    expect((await run.records('announcement'))[0].summary).toContain(
      'SET PERSIST super_read_only = ON, read_only = ON to db1',
    );
  });

  test('after the promotion: the next one goes forward', async () => {
    await enableSemiSync(world.set);
    const { run, writer, statement } = await stoppedAt('db2', PROMOTION);
    statement.swallow();
    await run.replaceAttempt();
    await expectEnding(run, writer, 'succeeded', 'db2');
  });
});
