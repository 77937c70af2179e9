import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { Secret } from '../../adapters/secret.js';
import { HmacSigner } from '../../adapters/signer.js';
import { toCsv } from '../../bot/render/csv.js';
import { attach } from '../../runbooks/kit/attachments.js';
import { describeEffects } from '../../runbooks/mongodb/compact/effects.js';
import { reasonToSkip, targetsIn, toTable } from '../../runbooks/mongodb/lib/space.js';
import { readAttachment } from '../../workflows/client/run-reader.js';
import { fc } from '../support/properties.js';

const MB = 1024 ** 2;

const entry = fc.record({
  member: fc.constantFrom('m1', 'm2'),
  db: fc.string(),
  collection: fc.string(),
  bytes: fc.nat(),
  reclaimable: fc.nat(),
  skip: fc.option(fc.constantFrom('compact', 'too small'), { nil: undefined }),
});

test('a member gets back from the list exactly what is not skipped, largest first', () => {
  fc.assert(
    fc.property(fc.array(entry), (entries) => {
      const expected = entries.filter(({ member, skip }) => member === 'm1' && !skip);
      expect(targetsIn(toTable(entries), 'm1')).toEqual(expected.toSorted((a, b) => b.reclaimable - a.reclaimable));
    }),
  );
});

test.each([
  [[[100, 9]], 'less than min-reclaim'],
  [[[1000, 50]], 'too little of any one file is free'],
  [[[100, 10]], undefined],
  [
    [
      [1000, 5],
      [20, 15],
    ],
    undefined,
  ],
])('files of %j MB, in all and free, give the reason %s', (sizes, reason) => {
  const files = sizes.map(([bytes, free]) => ({ bytes: bytes * MB, free: free * MB }));
  expect(reasonToSkip(files, 10 * MB)).toBe(reason);
});

test('the words of a plan stay short when 5,000 collections are all worth compacting', () => {
  const self = { state: 'SECONDARY', priority: 1 };
  const entries = Array.from({ length: 5000 }, (_, n) => ({ db: 'app', collection: `c${n}`, reclaimable: n * MB }));
  const turn = { member: { name: 'm2', view: { self, seats: [self] } }, entries, disk: { used: 9e13, total: 1e14 } };
  const effects = describeEffects([turn]);
  expect(effects).toHaveLength(10);
  expect(effects.join('\n')).toMatch(/from 90% to about 77% full.\nNo. 1: app.c4999[\s\S]*4,992 more collections/);
});

test('a cell of a CSV file reads back as it was, unless it could be a formula', () => {
  const cell = fc.string({ unit: fc.constantFrom(...'=+-@\t\r\n",;aé '), minLength: 1 });
  fc.assert(
    fc.property(cell, (text) => {
      const [, [read]] = parse(toCsv({ columns: ['name', 'n'], rows: [[text, 1]] }), { bom: true });
      expect(read).toBe(/^[=+\-@\t\r]/.test(text) ? `'${text}` : text);
    }),
  );
});

test('a list that was changed in the audit trail is not used', async () => {
  const listed = attach('list.csv', 'List', { columns: ['name'], rows: [['a']] });
  const from = (data) => ({ signer: new HmacSigner(new Secret('key')), audit: { find: async () => [{ data }] } });
  expect(await readAttachment(from(listed), 'run', listed.digest)).toEqual(listed.table);
  const changed = { ...listed, table: { columns: ['name'], rows: [['b']] } };
  await expect(readAttachment(from(changed), 'run', listed.digest)).rejects.toThrow('was changed');
});
