/** Schema changes and temporary access on MySQL. */
import { expect } from 'vitest';
import { tablesIn } from '../../support/data.js';
import { sharedDefinition, tableOf } from '../../support/schema.js';
import { at } from '../points.js';
import { isDone } from './data.js';
import { onMysql } from './on-mysql.js';

/** The application writes to shop.orders throughout. `mark` is in its definition once that has the change. */
const altering = ({ mark, step, ...scenario }) =>
  onMysql({
    ...scenario,
    prepare: (world) => async (state, card) => {
      const primary = world.hosts.routedTo;
      const definition = await sharedDefinition(world.set, { primary, table: 'shop.orders' });
      expect(definition.includes(mark), 'whether it has the change').toBe(isDone(card, step));
      if (isDone(card, step)) expect(['succeeded', 'cancelled']).toContain(state);
      expect(await tablesIn(world.db(primary), 'shop')).toEqual(['orders']);
      expect(await world.db(primary).sql('SHOW TRIGGERS FROM shop')).toEqual([]);
    },
  });

const inplace = altering({
  name: 'alter-table',
  // Sent twice, it would add a second index.
  command: 'alter-table orders table=shop.orders change="ADD INDEX (n)"',
  mark: 'KEY `n` (`n`)\n',
  step: 'Alter shop.orders',
});

const rolling = altering({
  name: 'alter-table, rolling',
  command: 'alter-table orders table=shop.orders change="ADD INDEX (n)" method=rolling to=db2',
  pick: at(
    /alter-replica, db2: SET GLOBAL super_read_only = OFF/,
    /db2: ALTER TABLE/,
    /alter-replica, db3: SET GLOBAL super_read_only = ON/,
    /^gate-2/,
    /db1: ALTER TABLE/,
    /fence-replicas/,
  ),
  mark: 'KEY `n` (`n`)\n',
  step: 'Change the table on db1',
  outcome: (_, card) => ({ primary: isDone(card, 'Change the table on db1') ? 'db2' : 'db1' }),
});

const copy = altering({
  name: 'alter-table, by copy',
  command: 'alter-table orders table=shop.orders change="MODIFY n BIGINT NOT NULL"',
  pick: at(
    /fill-copy.*CREATE TRIGGER `pt_osc_shop_orders_upd/,
    /fill-copy.*INSERT LOW/,
    /compare-copy.*ANALYZE/,
    /^gate-2/,
    /RENAME TABLE/,
    /remove-copy.*DROP TABLE/,
  ),
  mark: '`n` bigint',
  step: 'Swap',
});

const dropIndex = onMysql({
  name: 'drop-index',
  command: 'drop-index orders table=shop.t index=by_amount',
  async prepare(world) {
    await world.db('db1').sql(tableOf(100));
    await world.set.awaitInStep(world.db('db1'));
    return async (_, card) => {
      const definition = await sharedDefinition(world.set);
      expect(definition).not.toContain('INVISIBLE');
      expect(definition.includes('by_amount')).toBe(!isDone(card, 'Drop it'));
    };
  },
});

const grantAccess = onMysql({
  name: 'grant-access',
  command: 'grant-access orders account=alice role=reader for=3s',
  async prepare(world) {
    await world.db('db1').sql('DROP USER IF EXISTS alice, reader; CREATE USER alice; CREATE ROLE reader');
    await world.set.awaitInStep(world.db('db1'));
    return async () => {
      for (const member of world.set.members)
        expect(await member.sql("SELECT 1 FROM mysql.role_edges WHERE to_user = 'alice'")).toEqual([]);
      await world.db('db1').sql('DROP USER alice, reader');
      await world.set.awaitInStep(world.db('db1'));
    };
  },
});

export const SCHEMA_SCENARIOS = [inplace, rolling, copy, dropIndex, grantAccess];
