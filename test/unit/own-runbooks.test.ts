import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readTemplate } from '../../adapters/mysql/placeholders.js';
import { loadConfig } from '../../infra/config/load.js';
import { registryFor } from '../../infra/config/runbooks.js';
import { namesOf } from '../../runbooks/kit/words.js';
import { builtInRunbooks, Registry } from '../../runbooks/registry.js';
import { readExpectation } from '../../runbooks/team/condition.js';
import { TAKEN_NAMES } from '../../runbooks/team/names.js';
import { policiesOf } from '../../workflows/policy/rules.js';
import { fc } from '../support/properties.js';

const YAML = readFileSync('test/fixtures/runbooks/expire-carts.yaml', 'utf8');
const MODULE = readFileSync('test/fixtures/runbooks/credit-carts.ts', 'utf8');
const CLUSTER =
  'clusters:\n  orders:\n    engine: mysql\n    members: { db1: 127.0.0.1:1 }\n    user: a\n    password: b\n';

function configWith(files, more = '', top = 'runbooks: [own]\n') {
  const folder = mkdtempSync(join(tmpdir(), 'dbabot-own-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, 'own'));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, 'own', name)), { recursive: true });
    writeFileSync(join(folder, 'own', name), text);
  }
  writeFileSync(join(folder, 'dbabot.yaml'), `${top}${CLUSTER}${more}`);
  return loadConfig(join(folder, 'dbabot.yaml'), []);
}

const load = (files) => configWith(files).registry().own;

describe('a bad file is reported with its line and key', () => {
  test.each([
    ['name: expire-carts', 'name: switchover', 'a.yaml:1: name: expected another name, since dbabot has a switchover'],
    ['name: expire-carts', 'name: Expire Carts', 'a.yaml:1: name: expected up to 40 lower-case'],
    ['repeat:', 'repaet:', 'a.yaml:15: steps.0.repaet: unknown key. Did you mean repeat?'],
    [
      ':days LIMIT',
      ':dayz LIMIT',
      'a.yaml:14: steps.0.sql: expected a parameter for :dayz, under params. Did you mean days?',
    ],
    [':days LIMIT', "':days' LIMIT", 'a.yaml:14: steps.0.sql: expected :days without quotes'],
    ['LIMIT 1000', 'LIMIT 1000; DROP TABLE shop.carts', 'a.yaml:14: steps.0.sql: expected one statement'],
    ['default: 30', 'default: 3', 'a.yaml:5: params.days.default: expected a whole number from 7 on'],
    ['min: 7', 'min: seven', 'a.yaml:5: params.days.min: expected a whole number'],
    [
      '  days: {',
      '  reason: { type: string, help: Why. }\n  days: {',
      'a.yaml:5: params.reason: expected another name',
    ],
    [
      'on: primary',
      'on: primery',
      'a.yaml:8: checks.0.on: expected one of: primary, replicas, all. Did you mean primary?',
    ],
    ['expect: 0', 'expect: < few', 'a.yaml:10: checks.0.expect: expected a value, or a comparison with a number'],
    ['    run: [./notify.sh]\n', '', 'a.yaml:16: steps.1.sql: expected sql, which is missing'],
    ['./notify.sh', './notify.sh, ":days"', 'a.yaml:17: steps.1.run: expected no :days. A program finds'],
    ['engine: mysql', 'engine: mongodb', 'a.yaml:9: checks.0.sql: expected a command, since the engine is mongodb'],
    ['  - title: Tell', '\t- title: Tell', 'a.yaml:16: not valid YAML: indent with spaces'],
  ])('%j changed to %j', (before, after, message) => {
    expect(() => load({ 'a.yaml': YAML.replace(before, after) })).toThrow(message);
  });

  test.each([
    ["name: 'credit-carts'", "name: 'backup'", 'a.ts:16: name: expected another name'],
    [
      'export default defineRunbook',
      'export const other = defineRunbook',
      /a.ts:\d+: default: expected export default defineRunbook/,
    ],
    ['{ amount: param', '{ maxAmount: param', 'a.ts:19: params.maxAmount: expected up to 40 lower-case'],
    ['param.integer(', 'param.whole(', /a.ts:19: .*whole is not a function/],
    ['engine: mysql,', 'engine: mysql,,', /a.ts:17: .*Unexpected token/],
  ])('%j changed to %j in a module', (before, after, message) => {
    expect(() => load({ 'a.ts': MODULE.replace(before, after) })).toThrow(message);
  });

  test('all at once, a name that two have included', () => {
    expect(() => load({ 'a.yaml': YAML, 'b.yml': YAML, 'c.yaml': '' })).toThrow(
      /b.yml:1: name: .*a.yaml has the same\n.*c.yaml:1/,
    );
  });

  test('as is a place that is not there, and an exception for no runbook', () => {
    expect(configWith({}, '', 'runbooks: [nowhere]\n').registry).toThrow(
      'dbabot.yaml:1: runbooks.0: expected a file or a folder',
    );
    expect(configWith({}, 'perRunbook: { swichover: { approvals: 0 } }').registry).toThrow(
      /:8: perRunbook.swichover: .*Did you mean switchover/,
    );
  });

  test('and does not keep the command line from a built-in runbook', () => {
    expect(registryFor('Failover', configWith({ 'a.yaml': 'nonsense' })).pick('failover').name).toBe('failover');
  });
});

test('a folder gives its runbooks, and neither tests, helpers nor what lies deeper', () => {
  const plain = `import { mysql, surveyRoles } from 'dbabot/mysql'; import { defineRunbook } from 'dbabot/runbook';
    export default defineRunbook({ name: 'NAME', engine: mysql, summary: 'It.', params: {}, survey: (_, it) => surveyRoles(it) });`;
  const others = Object.fromEntries(
    ['a.test.mjs', '_help.ts', '.#a.yaml', 'types.d.ts', 'lib/x.ts', 'notes.md'].map((name) => [name, '{{']),
  );
  const files = {
    'a.yaml': YAML,
    'b.ts': MODULE,
    'c.js': plain.replace('NAME', 'c'),
    'd.mjs': plain.replace('NAME', 'd'),
    ...others,
  };
  expect(namesOf(load(files))).toEqual(['expire-carts', 'credit-carts', 'c', 'd']);
});

test('a file with a byte-order mark and Windows line ends is the same version', () => {
  const [clean, saved] = [YAML, `\uFEFF${YAML.replaceAll('\n', '\r\n')}`].map(
    (text) => load({ 'a.yaml': text })[0].file.digest,
  );
  expect(saved).toBe(clean);
  expect(load({ 'a.yaml': YAML.replace('30', '31') })[0].file.digest).not.toBe(clean);
});

test("a team's runbook keeps its name when dbabot gets one of that name", () => {
  const own = load({ 'a.yaml': YAML });
  builtInRunbooks.push({ ...builtInRunbooks[0], name: 'expire-carts' });
  onTestFinished(() => void builtInRunbooks.pop());
  expect(load({ 'a.yaml': YAML })).toHaveLength(1);
  expect(new Registry(own).runbooks.filter(({ name }) => name === 'expire-carts')).toEqual(own);
  expect(TAKEN_NAMES).toHaveLength(40);
});

test("perRunbook outranks the other keys, and a cluster's outranks the general one", () => {
  const general =
    'approvals: 2\nroles: { operator: [U1], approver: [U2] }\nperRunbook: { backup: { approvals: 0, requireReason: true } }';
  const own =
    '    approvals: 3\n    perRunbook: { backup: { requireReason: false, roles: { operator: [U3] } }, fence: { approvals: 1 } }\n';
  const { policies } = configWith({}, `${own}${general}`);
  const of = (runbook) => policiesOf({ cluster: 'orders', runbook }, policies)[0];
  expect(of('backup')).toMatchObject({
    approvals: 0,
    requireReason: false,
    roles: { operator: ['U3'], approver: ['U2'] },
  });
  expect(['fence', 'switchover', 'constructor'].map((runbook) => of(runbook).approvals)).toEqual([1, 3, 3]);
});

test('a placeholder is found only outside strings, names and comments', () => {
  const filler = fc.string({ unit: fc.constantFrom(':a', '?', ';', ' ', 'x', '--', '#') });
  const inert = filler.chain((text) =>
    fc.constantFrom(
      `'${text}'`,
      `"${text}"`,
      `\`${text}\``,
      `/* ${text} */`,
      `-- ${text}\n`,
      `'\\'${text}'`,
      '@a := 1',
    ),
  );
  const pieces = fc.array(fc.oneof(inert, fc.constantFrom(':days', ':Min_Age')));
  fc.assert(
    fc.property(pieces, (parts) => {
      const { names, problem } = readTemplate(`SELECT 1 ${parts.join(' ')} ;`);
      const wanted = parts
        .filter((part) => part.startsWith(':'))
        .map((part) => (part === ':days' ? 'days' : 'min-age'));
      expect({ names, problem }).toEqual({ names: wanted, problem: undefined });
    }),
  );
});

test.each([
  ['0', '0.00', true],
  ['< 5', '10', false],
  ['>= -1', '-1', true],
  ['< 5', 'NULL', false],
  ['!= OFF', 'ON', true],
  ['!= OFF', 'NULL', false],
  ['0', '', false],
  ['ON', 'on', false],
])('expect: %s holds for %j: %s', (wanted, seen, holds) => {
  expect(readExpectation(wanted)(seen)).toBe(holds);
});
