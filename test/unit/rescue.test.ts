import { expect, test } from 'vitest';
import { GtidSet } from '../../adapters/mysql/gtid-set.js';
import { judge } from '../../runbooks/mysql/rescue/judge.js';
import { fc } from '../support/properties.js';

const NAMES = ['db1', 'db2', 'db3'];
const addressOf = (name) => ({ host: name, port: 3306 });
const uuidOf = (name) => `${name.at(-1).repeat(8)}-aaaa-aaaa-aaaa-aaaaaaaaaaaa`;
const cluster = {
  members: NAMES.map((name) => ({ name, address: addressOf(name), replicationAddress: addressOf(name) })),
};

const member = (name, { from, applier = 'running', has = { db1: 5 }, ...more } = {}) => ({
  name,
  uuid: uuidOf(name),
  writable: false,
  persistedMode: 'fenced',
  channels: from ? [{ source: addressOf(from), receiver: 'running', applier }] : [],
  executed: GtidSet.parse(
    Object.entries(has)
      .map(([origin, last]) => `${uuidOf(origin)}:1-${last}`)
      .join(','),
  ),
  ...more,
});

const linkedBack = member('db1', { from: 'db2', applier: 'stopped' });
const third = member('db3', { from: 'db1' });
const promoted = { db1: 5, db2: 1 };

test.each([
  ['fenced', [linkedBack, member('db2', { from: 'db1' })], 'db1', []],
  ['fenced, and the candidate is behind', [linkedBack, member('db2', { from: 'db1', has: { db1: 4 } })], 'db1', []],
  ['promoted', [linkedBack, member('db2', { from: 'db1', writable: true })], 'db2', ['db1', 'db3']],
  [
    'promoted, and closed by hand',
    [linkedBack, member('db2', { from: 'db1', persistedMode: 'writable' })],
    'db2',
    ['db1', 'db3'],
  ],
  [
    'promoted, written to and fenced',
    [linkedBack, member('db2', { from: 'db1', has: promoted })],
    'db2',
    ['db1', 'db3'],
  ],
  ['detached and fenced', [linkedBack, member('db2')], 'db2', ['db1', 'db3']],
])('%s', (_, pair, primary, strays) => {
  const verdict = judge([...pair, third], cluster);
  expect([verdict.primary.name, verdict.former.name]).toEqual([primary, 'db1']);
  expect(verdict.strays.map(({ name }) => name)).toEqual(strays);
});

test('a replica whose applier someone has stopped is left alone', () => {
  const members = [member('db1', { writable: true }), member('db2', { from: 'db1', applier: 'stopped' }), third];
  expect(judge(members, cluster).strays).toEqual([]);
});

test('an old primary that has restarted looks like its candidate, so a person has to name one', () => {
  const members = [member('db1', { from: 'db2' }), member('db2', { from: 'db1' }), third];
  expect(judge(members, cluster)).toMatchObject({ status: 'fail', seen: 'it could be db1 and db2' });
  expect(judge(members, cluster, 'db1').primary.name).toBe('db1');
  expect(judge(members, cluster, 'db3').status).toBe('fail');
});

test('in any state, nothing is opened beside a writable member, or without the transactions of another', () => {
  const anyMember = (name) =>
    fc
      .record({
        from: fc.constantFrom(undefined, ...NAMES.filter((other) => other !== name)),
        applier: fc.constantFrom('running', 'stopped'),
        writable: fc.constantFrom(false, false, false, true),
        persistedMode: fc.constantFrom('fenced', 'writable', 'unset'),
        has: fc.constantFrom({ db1: 4 }, { db1: 5 }, promoted),
      })
      .map((state) => member(name, state));
  let opened = 0;
  fc.assert(
    fc.property(fc.tuple(...NAMES.map(anyMember)), (members) => {
      const { primary } = judge(members, cluster);
      if (!primary) return;
      expect(members.filter((other) => other !== primary && other.writable)).toEqual([]);
      if (primary.writable) return;
      opened += 1;
      expect(members.every(({ executed }) => primary.executed.contains(executed))).toBe(true);
    }),
  );
  expect(opened).toBeGreaterThan(20);
});
