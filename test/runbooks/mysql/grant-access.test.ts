import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { checkData } from '../../../infra/doctor/data.js';
import { useDirect } from '../../support/direct.js';
import { buttonIn } from '../../support/incidents.js';
import { holding, locally } from '../../support/mysql.js';
import { SLOW } from '../../support/slow.js';

const world = useDirect({
  setUp(world) {
    world.clusters.orders.access = { reader: '2h', missing: '1h' };
  },
});
const db1 = () => world.db('db1');
const ALICE = { user: 'alice', password: 'a-secret-of-hers' };
const GRANT = 'grant-access orders account=alice role=reader';
const READ = 'SELECT COUNT(*) FROM shop.orders';

const holders = async () => {
  const holds = "EXISTS (SELECT 1 FROM mysql.role_edges WHERE to_user = 'alice')";
  const all = await Promise.all(world.set.members.map((member) => member.value(holds)));
  return world.set.members.filter((_, at) => all[at]).map(({ name }) => name);
};

async function granted(command = GRANT) {
  const run = await (await world.approved(command)).reaches('waiting');
  await world.set.awaitInStep(db1());
  return run;
}

beforeEach(async () => {
  await db1().sql('CREATE USER alice IDENTIFIED BY ?; CREATE ROLE reader; GRANT SELECT ON shop.* TO reader', [
    ALICE.password,
  ]);
  await world.set.awaitInStep(db1());
});

afterEach(() =>
  Promise.all(world.set.members.map((member) => locally(member, "DROP USER IF EXISTS alice, alice@'10.%', reader"))),
);

test('the role is taken back when the time is over, on a new primary, with every session that holds it', async () => {
  const run = await world.planned(GRANT);
  expect(run.text).toMatch(/alice@% has reader on every member for 1 h.*The role has: SELECT ON shop/s);
  await (await run.approve()).reaches('waiting');
  await world.set.awaitInStep(db1());
  const sessions = await Promise.all(
    world.set.members.map((member) => holding(member, ALICE, 'SET ROLE reader', READ)),
  );
  const bystander = await holding(db1(), world.set.accounts.app);
  expect(await world.ask('access orders')).toMatch(/alice@% has reader@% · for (1 h|59 min)/);
  expect(await buttonIn(world, 'access orders', 'Revoke')).toBe(`cancel ${run.id}`);
  expect(await world.refused(`${GRANT} for=2h`)).toContain(`run ${run.id}, until`);

  await (await world.approved('switchover orders to=db2')).reaches('succeeded');
  await (await run.timeIsUp()).reaches('succeeded');
  expect(await holders()).toEqual([]);
  for (const session of sessions) await expect(session.query(READ)).rejects.toThrow();
  await bystander.query(READ);
  expect(await world.lookUp('access orders')).toEqual([]);
  expect(JSON.stringify(await run.records())).not.toContain(ALICE.password);
});

test('a role that the account had before is never taken away', async () => {
  const run = await world.planned(GRANT);
  await db1().sql('GRANT reader TO alice');
  await (await run.approve()).reaches('stale');
  await (await world.request(GRANT)).reaches('unchanged');
  await world.set.awaitInStep(db1());
  expect(await holders()).toEqual(['db1', 'db2', 'db3']);
});

test('a revoke that cannot reach a replica calls for a person, and goes on trying', SLOW, async () => {
  const run = await granted();
  await world.db('db3').sql('STOP REPLICA');
  await run.press('cancel');
  await run.reaches('needs-attention');
  expect(run.text).toMatch(/alice@% may still have reader@%.*has not reached db3/);
  expect(await holders()).toEqual(['db3']);
  await world.db('db3').sql('START REPLICA');
  await run.reaches('cancelled');
  expect(await holders()).toEqual([]);
});

test('what an abandoned run has left is listed until it is revoked', SLOW, async () => {
  const run = await granted();
  await db1().sql('SET GLOBAL super_read_only = ON');
  await (await run.timeIsUp()).reaches('needs-attention');
  await run.press('abandon');
  await run.reaches('abandoned');
  expect(await world.ask('access orders')).toContain('its run has ended without taking that back');
  await db1().sql('SET GLOBAL read_only = OFF; REVOKE reader FROM alice');
  await world.set.awaitInStep(db1());
  expect(await world.ask('access orders')).toContain('Nobody has any');
});

test('a replica that is down does not hold the revoke up', SLOW, async () => {
  const run = await granted();
  await world.db('db3').stop();
  await (await run.timeIsUp()).reaches('succeeded');
  expect(run.text).toContain('On db3: down or delayed, so the role goes when replication gets there');
  await world.db('db3').launch();
});

test('doctor and the plan name a privilege that the data account lacks', async () => {
  const grant = 'GRANT SUPER, ROLE_ADMIN, ALTER ON *.* TO dbabot_data';
  onTestFinished(() => Promise.all(world.set.members.map((member) => locally(member, grant))));
  await db1().sql('REVOKE SUPER, ROLE_ADMIN, ALTER ON *.* FROM dbabot_data');
  const failed = (await checkData(world.loaded.clusters[0], 'db1')).filter(
    ({ title, seen }) => seen && /privileges/.test(title),
  );
  expect(failed).toMatchObject([
    { status: 'fail', title: expect.stringContaining('grant-access'), seen: 'dbabot_data lacks ROLE_ADMIN' },
    { status: 'warn', title: expect.stringContaining('alter-table'), seen: 'dbabot_data lacks ALTER, SUPER' },
  ]);
  expect(await world.refused(GRANT)).toContain('dbabot_data lacks ROLE_ADMIN');
});

test('bad requests are refused', async () => {
  const refusal = (params) => world.refused(`grant-access orders ${params}`);
  expect(await refusal('account=alice role=readr')).toContain('Did you mean reader?');
  expect(await refusal('account=alice role=constructor')).toContain('one of reader and missing');
  expect(await refusal('account=alice role=reader for=3h')).toContain('at most 2 h');
  expect(await refusal('account=alice role=missing')).toContain('no such role');
  expect(await refusal(`account="x' OR '1" role=reader`)).toContain('dbabot creates no account');
  for (const own of ['dbabot', 'dbabot_data', 'repl'])
    expect(await refusal(`account=${own} role=reader`)).toContain('which dbabot');
  await db1().sql("CREATE USER alice@'10.%'");
  expect(await refusal('account=alice role=reader')).toContain('alice@% and alice@10.%');
  expect((await world.planned('grant-access orders account=alice@10.% role=reader')).text).toContain(
    'Give alice@10.% the role',
  );
});
