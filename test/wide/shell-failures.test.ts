/** How MySQL Shell fails when it is left to itself. dbabot's checks rest on this, so the stand-in has to do the same. */

import { describe, expect, onTestFinished, test } from 'vitest';
import { startShell } from '../../adapters/mysql/shell.js';
import { useDirect } from '../support/direct.js';
import { delay, holding, killPrimary, writableMembers } from '../support/mysql.js';
import { rolesInMetadata, startBlankForShell } from '../support/mysqlsh.js';

let set;
let world;

/** Shell repairs none of this, so each case has a new set. */
function onNewSet(title, body) {
  describe(title, () => {
    const own = useDirect({
      mysql: false,
      async setUp(site) {
        ({ set } = await startBlankForShell(site));
      },
    });
    test('as recorded from Shell 8.4.8', { timeout: 300_000 }, async () => {
      world = own;
      await (await (await world.approved('create-replicaset orders kind=innodb')).approveAt('Restart')).reaches(
        'succeeded',
      );
      await db('db1').sql("INSERT INTO shop.orders VALUES ('a', 1)");
      await set.awaitInStep(db('db1'));
      await body();
    });
  });
}

const db = (name) => set.member(name);
const shell = (via, operation, target, ...flags) =>
  startShell(world.loaded.clusters[0], via, ['rs', operation, db(target).address, ...flags]);

async function sessionIn(member, state) {
  const find = () =>
    member.value(`(SELECT MIN(processlist_id) FROM performance_schema.threads WHERE processlist_state = '${state}')`);
  await expect.poll(find).not.toBeNull();
  return find();
}

/** Kills Shell's flush while a long query holds it up, and then that query. */
async function killFlushOn(member, to) {
  const reader = await holding(member, set.accounts.app);
  reader.query('SELECT SLEEP(600) FROM shop.orders').catch(() => {});
  await sessionIn(member, 'User sleep');
  const program = await shell('db1', 'set-primary-instance', to, '--timeout=5');
  onTestFinished(() => program.kill());
  await member.sql('KILL QUERY ?; KILL QUERY ?', [await sessionIn(member, 'Waiting for table flush'), reader.threadId]);
  return program;
}

onNewSet('a flush that is killed on the primary keeps its lock, and the revert waits for that', async () => {
  const program = await killFlushOn(db('db1'), 'db2');
  await sessionIn(db('db1'), 'Waiting for global read lock');
  expect(await program.output()).toContain('Reverting metadata changes');
  expect(await rolesInMetadata(set, db('db1'))).toMatchObject({ db2: 'PRIMARY' });
});

onNewSet('a flush that is killed on a replica leaves no member writable', async () => {
  const { ok, output } = await (await killFlushOn(db('db3'), 'db2')).ended;
  expect([ok, output]).toEqual([false, expect.stringContaining('Failed to revert metadata changes')]);
  expect(await writableMembers(set)).toEqual([]);
  expect(await rolesInMetadata(set, db('db1'))).toMatchObject({ db2: 'PRIMARY' });
});

onNewSet('a failover waits for a delayed member, and then invalidates it', async () => {
  await delay(db('db3'), 3600);
  await db('db1').sql("INSERT INTO shop.orders VALUES ('late', 1)");
  await set.awaitInStep(db('db1'), [db('db2')]);
  await sessionIn(db('db3'), 'Waiting until SOURCE_DELAY seconds after source executed event');
  await killPrimary(set);
  const { ok, output } = await (await shell('db2', 'force-primary-instance', 'db2', '--invalidateErrorInstances=true'))
    .ended;
  expect([ok, output]).toEqual([true, expect.stringContaining(`${db('db3').address} will be invalidated`)]);
  expect(await rolesInMetadata(set, db('db2'))).toEqual({ db2: 'PRIMARY' });
});
