/** Runs that an on-call DBA starts. */

import { expect } from 'vitest';
import { emptyFolders } from '../../support/data.js';
import { locally, replicaStatus } from '../../support/mysql.js';
import { withChanges } from '../points.js';
import { askAgain, onMysql } from './on-mysql.js';

const everyChange = withChanges(() => true);
const INSERT = "INSERT INTO shop.orders VALUES ('by hand', 1)";

let victim;

const kill = onMysql({
  name: 'kill',
  commandFor: () => `kill orders id=${victim.threadId}`,
  async prepare({ set }) {
    victim = await set.member('db1').connect(set.accounts.app);
    for (const sql of ['BEGIN', INSERT]) await victim.query(sql);
    return async (state) => {
      const isOpen = await victim.query('SELECT 1').then(Boolean, () => false);
      victim.destroy();
      if (state === 'succeeded') expect(isOpen).toBe(false);
    };
  },
});

const repair = onMysql({
  name: 'repair-replica',
  command: 'repair-replica orders member=db3',
  pick: everyChange,
  async prepare({ set }) {
    const replica = set.member('db3');
    await replica.sql('FLUSH SLOW LOGS');
    await locally(replica, INSERT);
    await set.member('db1').sql(INSERT);
    await expect.poll(() => replicaStatus(replica)).toMatchObject({ Replica_SQL_Running: 'No' });
  },
  repair: askAgain('repair-replica orders member=db3'),
});

const verify = onMysql({ name: 'verify-data', command: 'verify-data orders' });

const purge = onMysql({
  name: 'purge-binlogs',
  command: 'purge-binlogs orders keep=0s',
  async prepare(world) {
    const { set } = world;
    emptyFolders(world);
    await set.member('db1').sql(INSERT);
    await set.awaitInStep(set.member('db1'));
    for (const member of set.members) await member.sql('FLUSH BINARY LOGS');
    return async (_, card) => {
      for (const member of set.members.filter(({ name }) => card.stepsDone.some((title) => title.includes(name))))
        expect(await member.sql('SHOW BINARY LOGS'), member.name).toHaveLength(1);
    };
  },
});

export const REPAIR_SCENARIOS = [kill, repair, verify, purge];
