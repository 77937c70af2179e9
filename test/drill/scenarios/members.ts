/** Runs that bring a member into the set, or take it out. */

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { backUp, emptyFolders, expectNoScratch } from '../../support/data.js';
import { installClone, replicaStatus } from '../../support/mysql.js';
import { withChanges } from '../points.js';
import { askAgain, onMysql } from './on-mysql.js';

const LEAVE = 'STOP REPLICA; RESET REPLICA ALL';
const attached = ({ stepsDone }) => stepsDone.some((title) => title.startsWith('Repoint db'));

function countWipes(member) {
  const wipes = () =>
    readFileSync(join(member.folder, 'mysqld.log'), 'utf8').split(/removing all user data for provisioning: Started/)
      .length;
  const earlier = wipes();
  return () => wipes() - earlier;
}

/** Only Retry after a Cancel begins a second clone. */
const expectWipes = (wipes) => (_, card) => {
  const cloned = Number(card.stepsDone.some((title) => title.startsWith('Wipe')));
  expect(card.fault === 'Cancel' ? [cloned, 2 * cloned] : [cloned], 'wipes').toContain(wipes());
};

export const rebuild = onMysql({
  name: 'rebuild-replica',
  command: 'rebuild-replica orders member=db3',
  pick: withChanges(({ place }) => place.endsWith('.clone')),
  prepare: ({ set }) => expectWipes(countWipes(set.member('db3'))),
});

let seed;

const rebuildFromBackup = onMysql({
  name: 'rebuild-replica, from a backup',
  commandFor: () => `rebuild-replica orders member=db3 from=${seed.id}`,
  pick: (points) => rebuild.pick(points).filter(({ place }) => /clone|warm/.test(place)),
  async prepare(world) {
    emptyFolders(world);
    await installClone(world.db('db2'));
    seed = await backUp(world, 'backup orders member=db2 method=clone');
    const expectOneWipe = expectWipes(countWipes(world.db('db3')));
    return async (state, card) => {
      expectOneWipe(state, card);
      await expectNoScratch(world);
    };
  },
});

async function withWrite({ set }, statements) {
  await set.member('db1').sql("INSERT INTO shop.orders VALUES ('early', 1)");
  await set.awaitInStep(set.member('db1'));
  await set.member('db3').sql(statements);
}

const add = onMysql({
  name: 'add-replica',
  command: 'add-replica orders member=db3',
  prepare: (world) => withWrite(world, LEAVE),
  repair: askAgain('rejoin-replica orders member=db3'),
});

const rejoin = onMysql({
  name: 'rejoin-replica',
  command: 'rejoin-replica orders member=db3',
  rogues: ['db3'],
  prepare: (world) => withWrite(world, 'STOP REPLICA; SET GLOBAL read_only = OFF'),
  repair: askAgain('rejoin-replica orders member=db3'),
});

const remove = onMysql({
  name: 'remove-replica',
  command: 'remove-replica orders member=db3',
  outcome: (state) => (state === 'succeeded' ? { out: ['db3'], drained: ['db3'] } : {}),
  prepare:
    ({ set }) =>
    async (state) => {
      const member = set.member('db3');
      expect([await member.value('@@super_read_only'), Boolean(await replicaStatus(member))]).toEqual([
        1,
        state !== 'succeeded',
      ]);
    },
});

const create = onMysql({
  name: 'create-replicaset',
  command: 'create-replicaset orders to=db1 without=db3',
  rogues: ['db2'],
  async prepare({ set }) {
    await set.member('db3').sql(LEAVE);
    await set
      .member('db2')
      .sql(`${LEAVE}; SET GLOBAL read_only = OFF; DROP DATABASE shop; RESET BINARY LOGS AND GTIDS`);
    return expectWipes(countWipes(set.member('db2')));
  },
  outcome: (_, card) => ({ out: attached(card) ? ['db3'] : ['db2', 'db3'] }),
});

export const MEMBER_SCENARIOS = [rebuild, rebuildFromBackup, add, rejoin, remove, create];
