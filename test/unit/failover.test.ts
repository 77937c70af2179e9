import { expect, test } from 'vitest';
import { GtidSet } from '../../adapters/mysql/gtid-set.js';
import { chooseSuccessor, donorsFor, receivedBy } from '../../runbooks/mysql/failover/judge.js';
import { formerPrimaries, whyGone, whyOutside } from '../../runbooks/mysql/lib/set/membership.js';
import { checkShellCanForce } from '../../runbooks/mysql/lib/topology/shell/checks.js';
import { fc } from '../support/properties.js';

const ORIGINS = ['aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa', 'bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb'];
const addressOf = (name) => ({ host: name, port: 3306 });
const clusterOf = (departed = []) => ({
  departed,
  joined: [],
  members: ['db1', 'db2', 'db3', 'db4'].map((name) => ({
    name,
    address: addressOf(name),
    replicationAddress: addressOf(name),
    promotable: name !== 'db4',
  })),
});

const gtids = fc
  .array(fc.tuple(fc.constantFrom(...ORIGINS), fc.integer({ min: 1, max: 6 })))
  .map((all) => GtidSet.parse(all.map(([origin, number]) => `${origin}:${number}`).join(',')));
const survivors = fc
  .array(gtids, { minLength: 1, maxLength: 4 })
  .map((sets) =>
    sets.map((received, index) => ({ name: `db${index + 1}`, received, executed: received, channels: [{}] })),
  );

test('whoever is promoted ends with all that any replica has, and fetches from none in vain', () => {
  fc.assert(
    fc.property(survivors, ([successor, ...others]) => {
      let has = successor.received;
      for (const { received } of donorsFor(successor, others)) {
        expect(has.contains(received)).toBe(false);
        has = has.plus(received);
      }
      expect(others.filter(({ received }) => !has.contains(received))).toEqual([]);
      expect(String(has)).toBe(String(receivedBy([successor, ...others])));
    }),
  );
});

test('the default successor is promotable, and no promotable replica has more', () => {
  fc.assert(
    fc.property(survivors, (all) => {
      const { name, received } = chooseSuccessor(all, clusterOf());
      expect(name).not.toBe('db4');
      expect(received.size).toBe(Math.max(...all.slice(0, 3).map((other) => other.received.size)));
    }),
  );
});

const server = (name, { from, ...rest } = {}) => ({
  name,
  uuid: name,
  writable: !from,
  databases: ['shop'],
  persistedMode: 'unset',
  channels: from ? [{ source: addressOf(from), sourceUuid: from }] : [],
  ...rest,
});

test.each([
  ['a blank server', { databases: [] }, true],
  ['a detached, read-only one', { writable: false }, true],
  ['a writable one with data', {}, false],
  ['an empty one that was made a primary', { databases: [], persistedMode: 'writable' }, false],
  ['a replica', { from: 'db1' }, false],
])('%s is outside the set: %j, %s', (_, traits, outside) => {
  const member = server('db3', traits);
  expect(whyOutside(member, [server('db1'), server('db2', { from: 'db1' }), member], clusterOf()) !== undefined).toBe(
    outside,
  );
});

test('a record that a member has left does not outweigh replicas that follow it', () => {
  const cluster = clusterOf(['db1']);
  const formerWith = (from) =>
    formerPrimaries([server('db1'), server('db2'), server('db3', { from })], cluster).map(({ name }) => name);
  expect(formerWith('db2')).toEqual(['db1']);
  expect(formerWith('db1')).toEqual([]);
  expect(whyGone(cluster.members[0], [server('db2')], cluster)).toContain('removed');
  expect(whyGone(cluster.members[0], [server('db2', { from: 'db1' })], cluster)).toBeUndefined();
});

test('through Shell, a member that answers and is ahead refuses the plan, also if it is left out', () => {
  const member = (name, gtids) => ({
    name,
    uuid: name,
    executed: GtidSet.parse(gtids),
    received: GtidSet.parse(gtids),
    channels: [],
  });
  const [behind, ahead] = [1, 2].map((n) => member(`db${n}`, `aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa:1-${n}`));
  const instances = [behind, ahead].map(({ uuid }) => ({ uuid, role: 'secondary' }));
  const failed = (...pair) => checkShellCanForce({ instances }, ...pair).filter(({ status }) => status === 'fail');
  expect(failed(behind, [ahead])).toMatchObject([
    { seen: 'db2 has more', remedy: expect.stringContaining('shut db2 down') },
  ]);
  expect(failed(ahead, [behind])).toEqual([]);
});
