/** Members that differ from each other, or from the config, in ways that do no harm. */

import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { useDirect } from '../support/direct.js';
import { reconfigureSet } from '../support/mongo.js';
import { awaitReplicating, expectPrimary } from '../support/mysql.js';
import { sharedCertificates } from '../support/servers.js';

const world = useDirect({ mysql: { size: 2 }, mongo: true });

test('a replica is rebuilt from a donor that loads the clone plugin at start-up, and has a plugin that it lacks', async () => {
  const [donor, member] = world.set.members;
  appendFileSync(join(donor.folder, 'my.cnf'), 'plugin-load-add=mysql_clone.so;connection_control.so\n');
  await donor.stop();
  await donor.launch();
  await donor.sql('SET GLOBAL read_only = OFF');
  await awaitReplicating(member);
  const run = await world.planned('rebuild-replica orders member=db2');
  expect(run.text).toMatch(/db2: It lacks plugins that the donor has\nFound: it lacks CONNECTION_CONTROL/);
  await (await run.approve()).reaches('succeeded');
  await expectPrimary(world.set, 'db1');
});

describe('MongoDB members that are down, and that the config spells differently', () => {
  const spelt = (name) => world.mongo.member(name).address.replace('127.0.0.1', 'localhost');
  const listing = (members) => world.reconfigure({ clusters: { events: { ...world.clusters.events, members } } });
  async function stopM3() {
    await world.mongo.member('m3').stop();
    await expect.poll(() => world.ask('status events')).toMatch(/Cannot reach m3/);
    const seesIt = async () => (await (await world.mongo.primary()).admin({ replSetGetStatus: 1 })).members[2].health;
    await expect.poll(seesIt).toBe(0);
  }

  test('are left out by their name', async () => {
    await listing({ m1: spelt('m1'), m2: spelt('m2'), m3: spelt('m3') });
    await stopM3();
    expect(await world.refused('compact events')).toContain('without=m3');
    expect(await world.ask('plan compact events without=m3')).toContain('There is nothing to do');
  });

  test('need their replicationAddress where it could be either of two', async () => {
    const m3 = { address: spelt('m3') };
    await listing({ m1: spelt('m1'), m3 });
    await stopM3();
    expect(await world.ask('plan compact events without=m3')).toContain("as a member's address or replicationAddress");
    await listing({ m1: spelt('m1'), m3: { ...m3, replicationAddress: world.mongo.member('m3').address } });
    expect(await world.ask('plan compact events without=m3')).toContain('There is nothing to do');
  });
});

test('members are recognised through a split horizon', async () => {
  const { ca, pem } = await sharedCertificates();
  const args = ['--setParameter=disableSplitHorizonIPCheck=true'];
  const set = await MongoSet.start(world.lab, {
    name: 'split',
    members: { m1: {}, m2: { priority: 0 } },
    tls: { ca, pem },
    args,
  });
  const outside = Object.fromEntries(
    set.members.map(({ name, address }) => [name, address.replace('127.0.0.1', 'localhost')]),
  );
  await reconfigureSet(set, { m1: { horizons: { outside: outside.m1 } }, m2: { horizons: { outside: outside.m2 } } });
  await world.reconfigure({ clusters: { split: { ...set.config, members: outside, tls: 'required' } } });
  await set.awaitHealthy();
  const { members, problems } = await world.inquire({ kind: 'status', cluster: 'split' });
  expect(problems).toEqual([]);
  expect(members.map(({ details }) => details.host)).toEqual(set.members.map(({ address }) => address));
});
