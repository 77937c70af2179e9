import { describe, expect, test } from 'vitest';
import { faultOfChange, readClauses, referencedIn, tidyChange } from '../../adapters/mysql/schema/clauses.js';
import { holdsAllOf } from '../../adapters/mysql/schema/column-types.js';
import { causeIn, readShareCopied } from '../../adapters/mysql/schema/pt-osc.js';
import { parseCommand } from '../../bot/grammar.js';
import { parsePrincipal } from '../../runbooks/kit/access/grant.js';
import { describeShare } from '../../runbooks/kit/schema.js';
import { parseKeys } from '../../runbooks/mongodb/create-index/params.js';
import { diffOf } from '../../runbooks/mysql/alter-table/describe.js';
import { indexRules } from '../../runbooks/reports/checkup/indexes.js';
import { Unseen } from '../../runbooks/reports/checkup/rule.js';
import { commandOf } from '../../workflows/contract/request.js';
import { fc } from '../support/properties.js';

describe('change=', () => {
  test.each([
    ['ADD a INT; DROP TABLE t', 'one statement'],
    ["ADD a INT COMMENT 'open", 'every quote'],
    ['ADD a INT /*! , RENAME TO u */', 'no comment'],
    ['ADD a INT -- why', 'no comment'],
    ['alter table t add a int', 'only what follows'],
    ['ADD a INT, ALGORITHM=COPY', 'no ALGORITHM'],
    ['ADD a INT,lock=exclusive', 'no ALGORITHM'],
    ['RENAME TO other.t', 'not another name'],
    ['ADD a INT, RENAME `u`', 'not another name'],
    ['EXCHANGE PARTITION p WITH TABLE u', 'no other table'],
    ['DISCARD TABLESPACE', 'no other table'],
    ['TRUNCATE PARTITION p0', 'a change of the definition'],
    ['AUTO_INCREMENT = 5', 'a change of the definition'],
    ['DROP a, ADD A INT', 'a to be dropped in one run'],
    ['', 'the clauses'],
  ])('%s is refused', (change, expected) => expect(faultOfChange(change)).toContain(expected));

  test('whatever is quoted stays text, and is one clause', () => {
    const quote = (text) => `'${text.replace(/['\\]/g, '$&$&')}'`;
    const awkward = fc.array(
      fc.constantFrom(';', ',', "'", '"', '`', '\\', '--', ' ', '/*', '#', ')', 'RENAME TO x', '\n'),
    );
    fc.assert(
      fc.property(awkward, (parts) => {
        const change = `ADD COLUMN a INT COMMENT ${quote(parts.join(''))}`;
        expect(faultOfChange(change)).toBeUndefined();
        expect(readClauses(change)).toMatchObject([{ verb: 'add', object: 'column', names: ['a'] }]);
        expect(faultOfChange(`${change}; DROP TABLE t`)).toContain('one statement');
      }),
    );
  });

  test('verbs, names and referenced tables are read', () => {
    const change = 'change `a``b` c decimal(8,2), DROP KEY k, ADD FOREIGN KEY (c) REFERENCES crm.`p` (id), FORCE';
    expect(readClauses(change)).toMatchObject([
      { verb: 'change', object: 'column', names: ['a`b', 'c'] },
      { verb: 'drop', object: 'index', names: ['k'] },
      { verb: 'add', object: 'constraint', names: [] },
      { verb: 'rebuild' },
    ]);
    expect(referencedIn(change, 'shop')).toEqual([{ db: 'crm', table: 'p' }]);
    expect(tidyChange('ADD a TEXT COMMENT ‘x’; ')).toBe("ADD a TEXT COMMENT 'x'");
  });
});

test.each([
  ['int', 'bigint', true],
  ['int unsigned', 'bigint', true],
  ['int unsigned', 'int', false],
  ['int', 'bigint unsigned', false],
  ['int', 'decimal(10,0)', true],
  ['int', 'decimal(10,1)', false],
  ['bigint', 'double', false],
  ['float', 'double', true],
  ['decimal(8,2)', 'decimal(9,3)', true],
  ['decimal(8,2)', 'decimal(8,3)', false],
  ['varchar(5) latin1', 'varchar(5) utf8mb4', true],
  ['varchar(5) utf8mb4', 'varchar(9) utf8mb3', false],
  ['varchar(5) utf8mb4', 'char(5) utf8mb4', false],
  ['varchar(100) utf8mb4', 'tinytext utf8mb4', false],
  ['varchar(100) utf8mb4', 'text utf8mb4', true],
  ['text latin1', 'text utf8mb4', false],
  ['text utf8mb4', 'varchar(999) utf8mb4', false],
  ['blob', 'longtext utf8mb4', false],
  ['binary(4)', 'binary(8)', false],
  ["enum('a','b') utf8mb4", "enum('b','c','a') utf8mb4", true],
  ["enum('a','b') utf8mb4", "enum('a') utf8mb4", false],
  ['datetime(3)', 'datetime', false],
  ['datetime', 'timestamp', false],
  ['date', 'datetime', true],
  ['json', 'text utf8mb4', false],
])('whether every %s fits a %s: %s', (...[from, to, fits]) => {
  const [old, now] = [from, to].map((text) => {
    const [, declared, charset] = /^(.+?)(?: (latin1|utf8mb\d))?$/.exec(text);
    const digits = /^decimal.*,(\d+)|^datetime\((\d)/.exec(declared);
    const scale = /^(float|double)/.test(declared) ? null : Number(digits?.[1] ?? digits?.[2] ?? 0);
    return { type: /^\w+/.exec(declared)[0], declared, scale, collation: charset ? `${charset}_bin` : null };
  });
  expect(holdsAllOf(old, now)).toBe(fits);
});

test('of a long definition, only what is near the change is shown', () => {
  const table = (names) => ({
    definition: ['CREATE TABLE t (', names.map((name) => `  ${name}`).join(',\n'), ')'].join('\n'),
  });
  const names = Array.from({ length: 50 }, (_, n) => `c${n}`);
  expect(
    diffOf({ before: table(names), after: table([...names, 'note']) }).map((line) => line.replace(/ +/g, ' ')),
  ).toEqual([' CREATE TABLE t (', ' …', ' c48', ' c49', '+ note', ' )']);
});

test('progress and errors of a copy', () => {
  expect(readShareCopied('Creating triggers...')).toBeUndefined();
  expect(readShareCopied('Copying approximately 9 rows...\nCopying `a`.`b`:   7% 00:10 remain\n')).toBe(0.07);
  expect(
    causeIn("    Code: 1292\n Message: Incorrect integer value: 'secret' for column 'n' at row 1\n   Query: x"),
  ).toBe("Incorrect integer value: … for column 'n' at row 1");
  expect(describeShare(0.25, 60_000)).toBe('25%, about 3 min left');
});

test('keys= keeps its order, however it is written', () => {
  const field = fc.stringMatching(/^[a-z_]\w{0,5}(\.[a-z]\w{0,3})?$/).filter((name) => name !== '__proto__');
  const pairs = fc.uniqueArray(fc.tuple(field, fc.constantFrom(1, -1, 'hashed')), {
    minLength: 1,
    selector: ([name]) => name,
  });
  fc.assert(
    fc.property(pairs, (keys) => {
      for (const text of [keys.map((pair) => pair.join(':')).join(), JSON.stringify(Object.fromEntries(keys), null, 1)])
        expect(Object.entries(parseKeys(text))).toEqual(keys);
    }),
  );
  for (const bad of ['', 'a:2', 'a:1,a:-1', 'a:1,0:1', '$where:1', 'a:1:1', 'a.:1'])
    expect(parseKeys(bad), bad).toBeUndefined();
});

test.each([
  ['alice', { name: 'alice' }],
  ["'alice'@'10.%'", { name: 'alice', at: '10.%' }],
  ['alice@example.com@$external', { name: 'alice@example.com', at: '$external' }],
])('the account %s', (text, expected) => expect(parsePrincipal(text)).toEqual(expected));

describe('rules on indexes', () => {
  const WEEK = 7 * 86_400_000;
  const index = (name, parts, more) => ({
    name,
    parts: [...parts],
    isPlain: true,
    uses: 1,
    countedMs: WEEK,
    unique: false,
    isNeeded: false,
    ...more,
  });
  const judged = (rule, ...indexes) => indexRules[rule]({ param: 'table', tables: [{ name: 'shop.t', indexes }] });
  const dropped = (...args) => judged(...args).map(({ fix }) => fix.params.index);

  test('no index is dropped unless one that stays does all its work', () => {
    const any = fc.tuple(
      fc.constantFrom('a', 'ab', 'abc', 'b', 'ba'),
      fc.record({ unique: fc.boolean(), isNeeded: fc.boolean(), isPlain: fc.boolean() }),
    );
    fc.assert(
      fc.property(fc.array(any, { maxLength: 6 }), (drawn) => {
        const all = drawn.map(([parts, more], n) => index(`k${n}`, parts, more));
        const gone = dropped('duplicate-index', ...all);
        const staying = all.filter(({ name, isPlain }) => isPlain && !gone.includes(name));
        for (const { parts, unique } of all.filter(({ name }) => gone.includes(name))) {
          const covers = (other) =>
            unique ? other.unique && `${other.parts}` === `${parts}` : `${other.parts}`.startsWith(`${parts}`);
          expect(staying.some(covers)).toBe(true);
        }
      }),
    );
    expect(dropped('duplicate-index', index('one', 'a'), index('two', 'ab'), index('three', 'ab'))).toEqual([
      'one',
      'three',
    ]);
  });

  test('an index is unused only after a week, and only if it enforces nothing', () => {
    const [used, idle] = [index('used', 'a'), { uses: 0 }];
    const others = [index('once', 'c', { ...idle, unique: true }), index('young', 'd', { ...idle, countedMs: 1 })];
    expect(dropped('unused-index', used, index('idle', 'b', idle), ...others)).toEqual(['idle']);
    expect(dropped('unused-index', index('idle', 'b', idle))).toEqual([]);
    expect(judged('unused-index', ...others)).toBeInstanceOf(Unseen);
  });
});

test('a change is the same after it has been on a button, or was typed without quotes', () => {
  const word = fc.constantFrom('ADD', '`a`', "'007'", '"x y"', 'ENGINE=InnoDB', 'a = 1', '-x', '(b,', '`c`)');
  fc.assert(
    fc.property(fc.array(word, { minLength: 1 }), (words) => {
      const params = { change: words.join(' '), method: 'copy' };
      expect(Object.fromEntries(parseCommand(commandOf({ runbook: 'a', cluster: 'b', params })).params)).toEqual(
        params,
      );
    }),
  );
  expect(parseCommand("a b change=ADD c TEXT DEFAULT '007'").params.get('change')).toBe("ADD c TEXT DEFAULT '007'");
});
