import { expect, test } from 'vitest';
import { GtidSet } from '../../adapters/mysql/gtid-set.js';
import { fc } from '../support/properties.js';

const A = 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa';
const B = 'bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb';

const ranges = fc.array(fc.tuple(fc.constantFrom(A, B, `${A}:tag`), fc.integer({ min: 1, max: 30 }), fc.nat(6)), {
  maxLength: 8,
});
const parse = (list) =>
  GtidSet.parse(list.map(([origin, first, more]) => `${origin}:${first}-${first + more}`).join(',\n'));
const enumerate = (list) =>
  new Set(
    list.flatMap(([origin, first, more]) => Array.from({ length: more + 1 }, (_, step) => `${origin}:${first + step}`)),
  );

test('subtraction, containment and size agree with plain sets of transactions', () => {
  fc.assert(
    fc.property(ranges, ranges, (left, right) => {
      const expected = [...enumerate(left)].filter((gtid) => !enumerate(right).has(gtid));
      const difference = parse(left).minus(parse(right));
      expect(difference.toString()).toBe(GtidSet.parse(expected.join(',')).toString());
      expect(difference.size).toBe(expected.length);
      expect(parse(right).contains(parse(left))).toBe(expected.length === 0);
    }),
  );
});

test('a tag applies to the intervals after it', () => {
  expect(GtidSet.parse(`${A.toUpperCase()}:1-3:4:aa:1:MyTag:7`).toString()).toBe(`${A}:1-4,${A}:aa:1,${A}:mytag:7`);
});

test.each([A, `${A}:0`, `${A}:5-2`, `${A}:tag`, `${A}:1;DROP`, `${A}::1`, 'db1:1'])('%s is not a GTID set', (text) => {
  expect(() => GtidSet.parse(text)).toThrow('is not a GTID set');
});
