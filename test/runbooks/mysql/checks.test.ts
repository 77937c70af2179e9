import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Superseded } from '../../../adapters/errors.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { MEMBER_LOCK, MemberLocks } from '../../../adapters/mysql/member-locks.js';
import { Secret } from '../../../adapters/secret.js';
import { MysqlServer } from '../../../infra/lab/mysql-server.js';
import { Reverted } from '../../../runbooks/kit/action.js';
import { builtIn } from '../../../runbooks/registry.js';
import { clusterFrom } from '../../support/config.js';
import { useDirect } from '../../support/direct.js';
import { awaitReplicating, delay, expectPrimary, holding, plantErrant, replicaStatus } from '../../support/mysql.js';
import { sharedCertificates } from '../../support/servers.js';

const world = useDirect();
const { lab } = world;
let set;
beforeAll(() => {
  ({ set } = world);
});

const db = (name) => set.member(name);
const cluster = (changes = {}) => clusterFrom(lab, { ...set.config, ...changes });
const plan = (params = { to: 'db2' }, changes) =>
  builtIn.plan({ runbook: 'switchover', cluster: 'orders', params }, cluster(changes));

async function failures(params, changes) {
  const { checks, steps } = await plan(params, changes);
  const failed = checks.filter(({ status }) => status === 'fail');
  expect(steps.length === 0).toBe(failed.length > 0);
  for (const check of failed)
    expect(check).toMatchObject({ expected: expect.stringMatching(/\w/), remedy: expect.stringMatching(/\w/) });
  return failed.map(({ member, title, seen }) => `${member ?? 'all'}: ${title}: ${seen}`).join('\n');
}

async function onPrimary(statements, undo) {
  await db('db1').sql(statements);
  await set.awaitInStep(db('db1'));
  onTestFinished(() =>
    db('db1')
      .sql(undo)
      .then(() => set.awaitInStep(db('db1'))),
  );
}

describe('a switchover is refused, by name, for', () => {
  test.each([
    [
      "MySQL Shell's metadata that cannot be understood",
      () =>
        db('db1').sql(
          "CREATE DATABASE mysql_innodb_cluster_metadata; CREATE VIEW mysql_innodb_cluster_metadata.v2_this_instance AS SELECT 'ar' AS cluster_type",
        ),
      /metadata is usable: mysql_innodb_cluster_metadata, which dbabot may not read or does not understand/,
    ],
    [
      'a second writable member',
      () => db('db3').sql('SET GLOBAL read_only = OFF'),
      /One writable primary: db1 and db3 are writable/,
    ],
    ['no writable member', () => db('db1').sql('SET GLOBAL read_only = ON'), /One writable primary: none/],
    [
      'statement format',
      () => db('db3').sql('STOP REPLICA SQL_THREAD; SET GLOBAL binlog_format = STATEMENT; START REPLICA'),
      /db3: .*binlog_format=STATEMENT/,
    ],
    [
      'a filter',
      () => db('db3').sql('STOP REPLICA; CHANGE REPLICATION FILTER REPLICATE_IGNORE_DB = (logs); START REPLICA'),
      /db3: .*replicate_ignore_db=logs/,
    ],
    [
      'several sources',
      () =>
        db('db3').sql("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = ? FOR CHANNEL 'b'", [
          db('db2').port,
        ]),
      /db3: .*multi-source/,
    ],
    [
      'a chain',
      () =>
        db('db3')
          .sql('STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_PORT = ?; START REPLICA', [db('db2').port])
          .then(() => awaitReplicating(db('db3'))),
      /db3: .*chained replication, from db2/,
    ],
    [
      'file positions',
      () => db('db3').sql('STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_AUTO_POSITION = 0'),
      /db3: GTID auto-positioning/,
    ],
    [
      'an errant transaction',
      () => plantErrant(db('db3'), 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:3'),
      /db3: .*errant a{8}-.*:3$/,
    ],
    ['a delayed candidate', () => delay(db('db2'), 600), /db2: Not a delayed replica: a delay of 10 min/],
    ['a candidate in offline mode', () => db('db2').sql('SET GLOBAL offline_mode = ON'), /^db2: /],
  ])('%s', async (_, plant, named) => {
    await plant();
    expect(await failures()).toMatch(named);
  });

  test('a prepared XA transaction', async () => {
    const xa = await holding(
      db('db1'),
      undefined,
      "XA START 'x'",
      "INSERT INTO shop.orders VALUES ('xa', 1)",
      "XA END 'x'",
      "XA PREPARE 'x'",
    );
    const failed = await failures();
    await xa.query("XA ROLLBACK 'x'");
    await xa.end();
    expect(failed).toBe('db1: No prepared XA transactions: 1 prepared XA transaction');
  });

  test('a lagging candidate, in whose place the default is another', async () => {
    const blocker = await holding(db('db2'), undefined, 'LOCK TABLES shop.orders READ');
    onTestFinished(() => blocker.end());
    await db('db1').sql("INSERT INTO shop.orders VALUES ('late', 1)");
    await expect.poll(async () => (await replicaStatus(db('db2'))).Seconds_Behind_Source).toBeGreaterThan(1);
    expect(await failures({ to: 'db2' }, { maxLag: '1s' })).toMatch(/^db2: Replication lag: \d+ s behind$/);
    expect((await plan({}, { maxLag: '1s' })).title).toContain('db3');
  });

  test('a candidate that has purged what another replica needs', async () => {
    await delay(db('db3'), 3600);
    await db('db1').sql("INSERT INTO shop.orders VALUES ('gone', 1)");
    await set.awaitInStep(db('db1'), [db('db2')]);
    await db('db2').sql("FLUSH LOCAL BINARY LOGS; PURGE BINARY LOGS TO 'binlog.000002'");
    expect(await failures()).toBe(
      `db3: Binary logs that it needs are kept: db2 has purged ${await db('db1').value('@@server_uuid')}:1`,
    );
  });

  test('a member that the config bars, or that is left out', async () => {
    const members = { ...set.config.members, db2: { address: db('db2').address, promotable: false } };
    expect(await failures({ to: 'db2' }, { members })).toBe('db2: May be promoted: promotable: false');
    expect((await plan({}, { members })).title).toContain('db3');
    expect(await failures({ to: 'db2', without: 'db2' })).toContain('db2 is left out');
    expect(await failures({ to: 'db2', without: 'db1' })).toContain('db1: Left out: it is writable');
  });

  test('semi-sync that the candidate has no plugin for', async () => {
    await db('db1').sql('SET GLOBAL rpl_semi_sync_source_enabled = ON');
    await db('db2').sql(
      'SET GLOBAL read_only = OFF; UNINSTALL PLUGIN rpl_semi_sync_source; SET GLOBAL super_read_only = ON',
    );
    onTestFinished(() => db('db2').stop());
    expect(await failures()).toContain('db2: Semi-sync plugin for its new role');
  });

  test('several faults at once, each listed', async () => {
    await db('db2').sql('STOP REPLICA IO_THREAD');
    await db('db3').sql('STOP REPLICA SQL_THREAD; SET GLOBAL binlog_format = MIXED; START REPLICA');
    expect((await failures()).split('\n')).toHaveLength(2);
  });
});

describe('accounts', () => {
  test('a wrong password is a failed check that says so', async () => {
    expect(await failures(undefined, { password: 'wrong' })).toMatch(/^db1: Login: .*Access denied[^\n]*\ndb2: Login/);
    expect(await failures(undefined, { replication: { user: 'repl', password: 'wrong' } })).toContain(
      'the password in the config is wrong',
    );
    expect(await failures(undefined, { replication: { user: 'nobody', password: 'x' } })).toContain('no such account');
    expect(await failures(undefined, { replication: set.accounts.app })).toContain(
      'lacks the REPLICATION SLAVE privilege',
    );
    expect(await failures(undefined, { replication: { user: 'repl', password: 'x'.repeat(33) } })).toContain(
      'a longer one',
    );
    expect(await failures(undefined, { replication: undefined })).toContain('none in the config');
  });

  test.each([
    'PROCESS',
    'REPLICATION CLIENT',
    'EVENT',
    'RELOAD',
    'SYSTEM_VARIABLES_ADMIN',
    'REPLICATION_SLAVE_ADMIN',
    'XA_RECOVER_ADMIN',
  ])('a missing %s is named', async (privilege) => {
    await onPrimary(`REVOKE ${privilege} ON *.* FROM dbabot`, `GRANT ${privilege} ON *.* TO dbabot`);
    expect(await failures()).toContain(`db1: Privileges: dbabot@% lacks ${privilege}\n`);
  });

  test("the privileges for other accounts' events are needed only when there are some", async () => {
    await onPrimary('REVOKE SET_ANY_DEFINER ON *.* FROM dbabot', 'GRANT SET_ANY_DEFINER ON *.* TO dbabot');
    expect(await failures()).toBe('');
    await db('db1').sql('CREATE DEFINER = app EVENT shop.daily ON SCHEDULE EVERY 1 DAY DO DO 1');
    expect(await failures()).toContain('lacks SET_ANY_DEFINER');
  });

  test('privileges may come through a role', async () => {
    await onPrimary(
      "CREATE ROLE boss; GRANT ALL ON *.* TO boss; CREATE USER deputy IDENTIFIED BY 'deputy' DEFAULT ROLE boss",
      'DROP USER deputy; DROP ROLE boss',
    );
    expect(await failures(undefined, { user: 'deputy', password: 'deputy' })).toBe('');
  });
});

describe('TLS', () => {
  test('verify accepts only the right authority and the right name', async () => {
    const { ca } = await sharedCertificates();
    expect(await failures(undefined, { tls: 'verify', ca })).toBe('');
    expect(await failures(undefined, { tls: undefined })).toMatch(/^db1: TLS: .*certificate/);
    const members = { ...set.config.members, db3: `localhost:${db('db3').port}` };
    expect(await failures(undefined, { tls: 'verify', ca, members })).toMatch(/^db3: TLS: .*localhost/);
  });

  test('off works when the login cache is cold', async () => {
    for (const member of set.members) await member.sql('FLUSH LOCAL PRIVILEGES');
    expect(await failures(undefined, { tls: 'off' })).toBe('');
  });
});

describe('member locks', () => {
  const current = async () => {};
  const superseded = async () => {
    throw new Superseded();
  };
  const holder = () => db('db1').value(`IS_USED_LOCK('${MEMBER_LOCK}')`);

  test("the current attempt ends its predecessor's connection, and a superseded one ends nobody's", async () => {
    const [first] = await new MemberLocks(cluster(), current, () => {}).take('db1');
    await expect(new MemberLocks(cluster(), superseded, () => {}).take('db1')).rejects.toThrow(Superseded);
    expect(await holder()).toBe(first.id);

    const [second] = await new MemberLocks(cluster(), current, () => {}).take('db1');
    expect(await holder()).toBe(second.id);
    await expect(first.change('DO 1')).rejects.toThrow(/connection to db1/);
    second.destroy();
  });

  test('a superseded attempt gets no connection even when the lock is free', async () => {
    await expect(new MemberLocks(cluster(), superseded, () => {}).take('db1')).rejects.toThrow(Superseded);
    await expect.poll(holder).toBeNull();
  });

  async function runStep(action, context, changes) {
    const step = (await plan()).steps.find((candidate) => candidate.action === action);
    const defaults = {
      cluster: { ...cluster(), ...changes },
      members: step.members,
      signal: new AbortController().signal,
      startBy: Infinity,
    };
    return builtIn.action(action).run(step.args, {
      ...defaults,
      confirmCurrent: current,
      announce: current,
      log() {},
      progress() {},
      ...context,
    });
  }

  test('an action cannot change a member that its step does not name', async () => {
    await expect(runStep('mysql.link-back', { members: ['db3'] })).rejects.toThrow('does not name db1');
  });

  test('no fence begins long after its step was scheduled', async () => {
    const error = await runStep('mysql.cut-over', { startBy: Date.now() - 1 }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(Reverted);
    expect(error.message).toMatch(/could not begin soon enough.*Writes were not paused/);
    await expectPrimary(set, 'db1');
  });

  test('a replication password that the plan could not try fails the first step, with the cause', async () => {
    const replication = { user: 'repl', password: new Secret("it's \\ wrong?") };
    await expect(runStep('mysql.link-back', {}, { replication })).rejects.toThrow(
      /db1 cannot replicate from db2: .*Access denied/,
    );
  });
});

test('GTID arithmetic agrees with the server, tags included', async () => {
  const [a, b] = ['aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa', 'bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb'];
  const samples = [
    '',
    `${a}:1-13:aa:1:mytag:1-4`,
    `${a}:5:7-9,\n${b}:1-9223372036854775806`,
    `${a}:mytag:2-3,${b}:2:x:1`,
  ];
  for (const left of samples) {
    for (const right of samples) {
      const [{ difference }] = await db('db1').sql('SELECT GTID_SUBTRACT(?, ?) AS difference', [left, right]);
      const ours = GtidSet.parse(left).minus(GtidSet.parse(right)).toString();
      expect((await db('db1').sql("SELECT GTID_SUBTRACT(?, '') AS same", [ours]))[0].same).toBe(difference);
    }
  }
});

test('every runbook refuses a member of Group Replication by name', async () => {
  const member = await MysqlServer.start(lab, 'db3', '8.4', [
    'plugin-load-add=group_replication.so',
    'report-host=127.0.0.1',
  ]);
  onTestFinished(() => member.stop());
  await set.createAccounts(member);
  // On this stack the group talks over the server's own port, so nothing more listens.
  await member.sql(
    `GRANT GROUP_REPLICATION_STREAM, CONNECTION_ADMIN ON *.* TO repl;
     SET GLOBAL group_replication_communication_stack = 'MYSQL', group_replication_group_name = UUID(),
       group_replication_local_address = ?, group_replication_ssl_mode = 'REQUIRED', group_replication_bootstrap_group = ON;
     CHANGE REPLICATION SOURCE TO SOURCE_USER = 'repl', SOURCE_PASSWORD = ? FOR CHANNEL 'group_replication_recovery';
     START GROUP_REPLICATION`,
    [member.address, set.accounts.repl.password],
  );
  const grouped = cluster({ members: { db3: member.address } });
  const asked = ['switchover', 'failover', 'create-replicaset'].map((runbook) => ({ runbook, params: {} }));
  for (const verb of ['add', 'rejoin', 'remove', 'rebuild'])
    asked.push({ runbook: `${verb}-replica`, params: { member: 'db3' } });
  for (const procedure of asked) {
    const { checks } = await builtIn.plan({ ...procedure, cluster: 'orders' }, grouped);
    expect(checks, procedure.runbook).toContainEqual(
      expect.objectContaining({ status: 'fail', seen: 'Group Replication' }),
    );
  }
});
