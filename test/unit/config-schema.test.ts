import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { configJsonSchema, runbookJsonSchema } from '../../infra/config/json-schema.js';

const validate = new Ajv({ strict: false }).compile(configJsonSchema());
const example = readFileSync('infra/dbabot.example.yaml', 'utf8');
const uncommented = example.replace(/^( *)# (?= *[\w-]+:( |$))(?!yaml-)/gm, '$1');
const errorsIn = (text) => (validate(parse(text)) ? [] : validate.errors);

test('the published schema is the one that the code gives', async () => {
  await expect(`${JSON.stringify(configJsonSchema(), null, 2)}\n`).toMatchFileSnapshot(
    '../../infra/dbabot.schema.json',
  );
});

test('so is that of a runbook', async () => {
  await expect(`${JSON.stringify(runbookJsonSchema(), null, 2)}\n`).toMatchFileSnapshot(
    '../../infra/runbook.schema.json',
  );
});

test.each(readdirSync('infra/examples'))('that one accepts the example %s, though not with a misspelt key', (name) => {
  const isValid = new Ajv({ strict: false }).compile(runbookJsonSchema());
  const text = readFileSync(`infra/examples/${name}`, 'utf8');
  expect(isValid(parse(text)) || isValid.errors).toBe(true);
  expect(isValid(parse(text.replace('help:', 'hlep:')))).toBe(false);
});

test('it accepts the starter config, also with every comment turned on', () => {
  expect(Object.keys(parse(uncommented).clusters)).toEqual(['orders', 'events']);
  expect([example, uncommented].flatMap(errorsIn)).toEqual([]);
});

test.each([
  ['${file:secrets/mysql-password}', '123'],
  ['tls: verify', 'tls: off'],
  ['tls: verify', 'tls: ${TLS}'],
  ['db3.example.com:3306', '{ address: db3, promotable: false }'],
  ['tls: verify', 'hooks: { route: ./route, fence: [a, 1], drain: { command: a, timeout: 5s }, restore: b }'],
  ['operator: [U0000000001, U0000000002]', 'operator: ${OPERATORS}'],
])('it accepts %s changed to %s', (before, after) => {
  expect(errorsIn(uncommented.replace(before, () => after))).toEqual([]);
});

test.each([
  ['user: dbabot', 'usr: dbabot'],
  ['engine: mysql', 'engine: postgres'],
  ['tls: verify', 'tls: maybe'],
  ['approvals: 2', 'approvals: 9'],
  ['port: 9464', 'port: high'],
  ['requireReason: true', 'requireReason: sometimes'],
  ['[U0000000001,', '[somebody,'],
])('it refuses %s changed to %s', (before, after) => {
  expect(errorsIn(uncommented.replace(before, after))).not.toEqual([]);
});
