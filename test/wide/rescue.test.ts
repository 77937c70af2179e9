import { beforeEach, describe, expect, test } from 'vitest';
import { ScriptedHooks } from '../support/hooks.js';
import { enableSemiSync, expectNoLoss, expectPrimary, writableMembers } from '../support/mysql.js';
import { PROMOTION } from '../support/sql-proxy.js';
import { breakTrail } from '../support/trail.js';
import { useWorld } from '../support/world.js';

let hooks;
const world = useWorld({
  proxied: true,
  setUp({ lab, clusters }) {
    hooks = new ScriptedHooks(lab, 'drain', 'route', 'restore');
    clusters.orders.hooks = hooks.config;
  },
});
const { proxies } = world;
beforeEach(() => hooks.reset());

function rescue(answer, ...flags) {
  const command = world.cli('rescue', 'orders', ...flags);
  command.stdin.end(answer);
  return command;
}

const latestRecords = () => world.audit.find({ kinds: ['rescue', 'rescue-outcome'], limit: 2 });

describe('dbabot rescue', () => {
  test('with nothing else running, it shows the state, asks, and gives writes back to the old primary', async () => {
    const { run, writer, statement } = await world.switchoverStoppedAt('db2', PROMOTION);
    await Promise.all([world.worker.kill(), world.bot.kill(), world.temporal.process.kill()]);

    const declined = await rescue('no\n');
    expect(declined.exitCode).toBe(1);
    expect(declined.stdout).toMatch(/db1 \(replica\): read-only[\s\S]*db2 \(replica\): read-only/);
    expect(declined.stdout).toContain(`Run ${run.id} (switchover) is open`);
    expect(declined.stdout).toMatch(/db1 is to be the primary[\s\S]*1\. Make db1 writable[\s\S]*Nothing was changed/);
    expect(await writableMembers(world.set)).toEqual([]);

    const done = await rescue('orders\n', '--reason', 'Temporal is down');
    expect(done.exitCode, done.stderr + done.stdout).toBe(0);
    // The dead worker's promotion was still on its way.
    statement.send();
    await expectNoLoss(writer, world.db('db1'));
    await expectPrimary(world.set, 'db1');
    expect(hooks.calls).toEqual(['drain db1', 'route db1', 'restore db1']);
    const [intent, outcome] = await latestRecords();
    expect(intent).toMatchObject({
      actor: { id: expect.stringMatching(/^cli:/) },
      data: { reason: 'Temporal is down' },
    });
    expect(outcome.data.statements.map(({ sql }) => sql).join()).toMatch(PROMOTION);

    await world.temporal.launch();
    await Promise.all([world.startBot(), world.startWorker()]);
    await run.reaches('rolled-back');
    await expectPrimary(world.set, 'db1');
    expect(await rescue('')).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('nothing to rescue') });
  });

  test('after the promotion it goes forward, and a retry that comes meanwhile waits for it', async () => {
    await enableSemiSync(world.set);
    const { run, writer, statement } = await world.switchoverStoppedAt('db2', PROMOTION);
    await statement.swallow();
    await world.worker.kill();

    const removing = proxies.db2.catch(/RESET REPLICA ALL/);
    const rescuing = rescue('', '--yes', '--json');
    const held = await removing;
    await world.startWorker();
    await run.shows(/A rescue is at work on db/);
    held.send();
    expect(JSON.parse((await rescuing).stdout)).toMatchObject({ primary: 'db2', result: { status: 'done' } });
    await run.reaches('succeeded');
    await expectNoLoss(writer, world.db('db2'));
    await expectPrimary(world.set, 'db2');
    expect(await world.db('db1').value('@@rpl_semi_sync_source_enabled')).toBe(0);
  });

  test('it opens nothing while the candidate cannot be asked, but can leave a dead replica out', async () => {
    await enableSemiSync(world.set);
    const { writer } = await world.switchoverStoppedAt('db2', PROMOTION);
    await world.worker.kill();
    proxies.db2.down = true;
    expect((await rescue('', '--yes')).stdout).toContain('Bring db2 back');
    expect(await rescue('', '--yes', '--without', 'db2')).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining('it may be the writable one'),
    });
    expect(await writableMembers(world.set)).toEqual([]);

    proxies.db2.down = false;
    proxies.db3.down = true;
    expect((await rescue('', '--yes', '--without', 'DB3')).exitCode).toBe(0);
    await expectNoLoss(writer, world.db('db1'));
    await expectPrimary(world.set, 'db1');
  });

  test('a run that had not fenced yet does not do so afterwards', async () => {
    const { run } = await world.switchoverStoppedAt('db2', /WAIT_FOR_EXECUTED/);
    await world.worker.kill();
    expect((await rescue('', '--yes')).stdout).toContain('Remove the channel of db1');
    await world.startWorker();
    await run.reaches('rolled-back');
    expect(run.text).toContain('rescued orders after this was approved');
    await expectPrimary(world.set, 'db1');
  });

  test('a set that changes while the question is open is left alone', async () => {
    const { statement } = await world.switchoverStoppedAt('db2', PROMOTION);
    await world.worker.kill();
    const asking = world.cli('rescue', 'orders').run();
    let shown = '';
    asking.stdout.on('data', (data) => (shown += data));
    await expect.poll(() => shown).toContain('Make db1 writable');
    await statement.swallow();
    asking.stdin.end('orders\n');
    expect(await asking).toMatchObject({ exitCode: 1, stdout: expect.stringContaining('The set has changed') });
    expect(await writableMembers(world.set)).toEqual(['db2']);
  });

  test('of two writable members a person has to name one, and a trail that is down gets the record later', async () => {
    await world.db('db3').sql("SET GLOBAL read_only = OFF; INSERT INTO shop.orders VALUES ('stray', 1)");
    expect((await rescue('', '--yes')).stdout).toContain('Name the one to keep with --primary');

    const mend = breakTrail(world);
    const result = await rescue('', '--yes', '--primary', 'db1');
    expect(result.stdout).toMatch(/db1 is the one writable primary.*db3 has transactions that db1 lacks/);
    expect(result).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('The record waits in') });
    expect(await writableMembers(world.set)).toEqual(['db1']);

    mend();
    await world.worker.stop();
    await world.startWorker();
    await expect.poll(latestRecords).toMatchObject([{ kind: 'rescue' }, { data: { status: 'partial' } }]);
  });
});
