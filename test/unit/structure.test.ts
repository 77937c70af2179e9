import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { nameUnsupported } from '../../adapters/mysql/snapshot.js';
import { parseCommand } from '../../bot/grammar.js';
import { describeParameters, resolveProcedure, runbooks } from '../../runbooks/registry.js';

const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => join(folder, name));

function importsOf(file) {
  const specifiers = [...readFileSync(file, 'utf8').matchAll(/(?:from |import\(|^import )'([^']+)'/gm)].map(
    ([, specifier]) => specifier,
  );
  return specifiers.map((specifier) =>
    specifier.startsWith('.') ? join(dirname(file), specifier) : `library:${specifier}`,
  );
}

test.each([
  ['workflows', /^(workflows\/|library:@temporalio\/(workflow|common)$)/],
  ['runbooks', /^(runbooks\/|adapters\/|workflows\/contract\.js|library:(?!@slack|@temporalio|mysql2|mongodb))/],
  ['adapters', /^(adapters\/|library:)/],
  [
    'bot',
    /^(bot\/|runbooks\/registry\.js|workflows\/contract\.js|adapters\/audit\/store\.js|library:(?!mysql2|mongodb))/,
  ],
])('%s imports only what it may', (folder, allowed) => {
  const imports = sourcesIn(folder).flatMap((file) => importsOf(file).map((target) => ({ file, target })));
  expect(imports.length).toBeGreaterThan(10);
  expect(imports.filter(({ target }) => !allowed.test(target))).toEqual([]);
});

test('workflows/ and bot/ know no runbook by name', () => {
  const named = new RegExp(`['"\`](${runbooks.map(({ name }) => name).join('|')})\\b|mysql|mongo`, 'i');
  expect(
    [...sourcesIn('workflows'), ...sourcesIn('bot')].filter((file) => named.test(readFileSync(file, 'utf8'))),
  ).toEqual([]);
});

test('an action or probe name means one thing', () => {
  for (const kind of ['actions', 'probes']) {
    const all = new Set(runbooks.flatMap((runbook) => runbook[kind]));
    expect(new Set([...all].map(({ name }) => name)).size).toBe(all.size);
  }
});

describe.each(runbooks)('$name', (runbook) => {
  test('has an example that works', () => {
    const { words, params } = parseCommand(`orders ${runbook.example}`);
    const clusters = [{ name: 'orders', engine: runbook.engine ?? 'mysql', members: ['db1', 'db2', 'db3'] }];
    expect(resolveProcedure(runbook, words, params, clusters).procedure.runbook).toBe(runbook.name);
  });

  test('has a page that names every parameter', () => {
    const page = readFileSync(`docs/${runbook.name}.md`, 'utf8');
    for (const { name } of describeParameters(runbook.params)) expect(page).toContain(`\`${name}=\``);
  });
});

test.each([
  [{ version: '10.11.6-MariaDB' }, 'MariaDB (10.11.6-MariaDB)'],
  [{ version: '8.0.35-27.1', wsrep_on: 'ON' }, 'Galera'],
  [{ version: '8.0.32', aurora_version: '3.05.2' }, 'Amazon Aurora'],
  [{ version: '8.0.35', basedir: '/rdsdbbin/mysql-8.0.35.R2/' }, 'Amazon RDS'],
  [{ version: '5.7.44-log' }, 'MySQL 5.7.44-log'],
  [{ version: '8.0.9' }, 'MySQL 8.0.9'],
  [{ version: '8.0.36-28' }, undefined],
])('a server with %j is named %s', (variables, name) => {
  expect(nameUnsupported(variables)).toBe(name);
});
