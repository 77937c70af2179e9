import { distance } from 'fastest-levenshtein';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration, parseSize } from '../../adapters/units.js';
import { decodeSlackText, parseArguments, parseCommand } from '../../bot/grammar.js';
import { nearest } from '../../runbooks/kit/nearest.js';
import { builtInRunbooks } from '../../runbooks/registry.js';
import { UsageError } from '../../runbooks/resolve.js';
import { fc } from '../support/properties.js';

const paramsOf = (text) => Object.fromEntries(parseCommand(decodeSlackText(text)).params);

test.each([
  'to=db2',
  'TO=db2',
  'to = db2',
  'to= db2',
  '--to db2',
  '--to=db2',
  '—to=db2',
  '–to db2',
  'to="db2"',
  'to=“db2”',
  'to=‘db2’',
  'to=`db2`',
  'to=\u00a0db2\u200b',
  'to=<http://db2|db2>',
])('%s means to=db2', (text) => {
  expect(paramsOf(`switchover orders ${text}`)).toEqual({ to: 'db2' });
});

test.each([
  ['reason=kernel patch to=db2', { reason: 'kernel patch', to: 'db2' }],
  ['reason="set a=b, then go" to=db2', { reason: 'set a=b, then go', to: 'db2' }],
  ['reason=‘it’s late’', { reason: 'it’s late' }],
  ["reason=it's late - sorry", { reason: "it's late - sorry" }],
  ['reason==SUM(A1)', { reason: '=SUM(A1)' }],
  [
    'reason=see <https://example.com/OPS-7|OPS-7> on <http://db1.example.com|db1.example.com>',
    { reason: 'see OPS-7 (https://example.com/OPS-7) on db1.example.com' },
  ],
  [
    'reason=a &lt;b&gt; &amp;amp; <@U1|kim> <https://example.com/?a=1>',
    { reason: 'a <b> &amp; @kim https://example.com/?a=1' },
  ],
  ['size=8 GB without=db2, db3', { size: '8 GB', without: 'db2, db3' }],
  ['Max_Pause=2s', { 'max-pause': '2s' }],
])('%s', (text, params) => {
  expect(paramsOf(text)).toEqual(params);
});

test.each([
  ['to=', 'to= has no value'],
  ['to= reason=x', 'to= has no value'],
  ['--force', 'force= has no value'],
  ['reason="a" b', '"b" after the quoted value'],
  ['x'.repeat(2001), 'the limit is 2000'],
])('%.30s is refused', (text, message) => {
  expect(() => parseCommand(text)).toThrow(message);
});

test("a shell's words keep their spaces", () => {
  expect(parseArguments(['orders', '--to', 'db2', 'reason=a b=c'])).toEqual({
    words: ['orders'],
    params: new Map([
      ['to', 'db2'],
      ['reason', 'a b=c'],
    ]),
  });
});

test('whatever is typed, every letter and digit is kept or a usage error is thrown', () => {
  const pieces = fc.constantFrom('a', 'b7', 'to', '=', ' ', '  ', '"', '“', '”', "'", '--', '—', ',', '\n', '`');
  const letters = (text) => [...text.replace(/[^a-z0-9]/g, '')].sort().join('');
  fc.assert(
    fc.property(fc.array(pieces, { maxLength: 14 }), (parts) => {
      const typed = parts.join('');
      let command;
      try {
        command = parseCommand(typed);
      } catch (error) {
        return void expect(error).toBeInstanceOf(UsageError);
      }
      expect(letters([...command.words, ...[...command.params].flat()].join())).toBe(letters(typed));
    }),
    { numRuns: 3000 },
  );
});

test('sizes and durations are read as people write them, and never without a unit', () => {
  for (const text of ['8G', '8 GB', '8gib', '8192M', '8Gi', ' 8.0 g ']) expect(parseSize(text)).toBe(8 * 1024 ** 3);
  for (const text of ['90s', '1.5 min', '90000MS', '90 seconds']) expect(parseDuration(text)).toBe(90_000);
  for (const text of ['8', '', '-8G', '1,5G', '8 G B', '1e3s', '8 parsecs'])
    expect([parseSize(text), parseDuration(text)]).toEqual([undefined, undefined]);
  expect([0.2, 51, 1500, 90_000, 3_600_000].map(formatDuration)).toEqual([
    '1 ms',
    '51 ms',
    '1.5 s',
    '1 min 30 s',
    '1 h',
  ]);
});

test('a name is suggested only for a text that begins it or is a few edits away', () => {
  const names = builtInRunbooks.map(({ name }) => name);
  const typed = fc.oneof(
    fc.string({ unit: fc.constantFrom(...'abcefilnoprstuvy-'), maxLength: 12 }),
    fc
      .tuple(fc.constantFrom(...names), fc.nat(8), fc.nat(8))
      .map(([name, at, cut]) => name.slice(0, at) + name.slice(at + cut)),
  );
  fc.assert(
    fc.property(typed, (text) => {
      const name = nearest(text, names);
      if (name) expect(name.startsWith(text) || distance(text, name) <= 3).toBe(true);
    }),
  );
  expect(['swtichover', 'backups', 'approve', 'promote', 'res'].map((text) => nearest(text, names))).toEqual([
    'switchover',
    'backup',
    undefined,
    undefined,
    undefined,
  ]);
});
