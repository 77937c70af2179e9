import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { nameUnsupported } from '../../adapters/mysql/snapshot.js';
import { parseCommand } from '../../bot/grammar.js';
import { describeParameters } from '../../runbooks/kit/parameters.js';
import { namesOf } from '../../runbooks/kit/words.js';
import { builtInActions, builtInProbes, builtInRunbooks } from '../../runbooks/registry.js';
import { resolveProcedure } from '../../runbooks/resolve.js';

const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => join(folder, name));

function importsOf(file) {
  const found = readFileSync(file, 'utf8').matchAll(
    /^(?:import|export) (type )?[^;']*?from '([^']+)'|import\('([^']+)'\)/gm,
  );
  return [...found].map(([, type, named, loaded]) => {
    const specifier = named ?? loaded;
    const target = specifier.startsWith('.')
      ? join(dirname(file), specifier).replace(/\.js$/, '.ts')
      : `library:${specifier}`;
    return { target, typesOnly: Boolean(type) };
  });
}

const LAYERS = ['adapters', 'runbooks', 'workflows', 'bot', 'infra'];
const imports = LAYERS.flatMap(sourcesIn).flatMap((file) => importsOf(file).map((each) => ({ file, ...each })));
const breaking = (isWrong) => imports.filter(isWrong).map(({ file, target }) => `${file} → ${target}`);
const layerOf = (path) => LAYERS.indexOf(path.split('/')[0]);

test('each layer imports only from those before it', () => {
  expect(imports.length).toBeGreaterThan(1000);
  expect(breaking(({ file, target }) => layerOf(target) > layerOf(file))).toEqual([]);
});

test.each([
  ['@slack/', /^(bot|infra)\//],
  ['@temporalio/', /^(workflows|bot|infra)\//],
  ['mysql2', /^(adapters|infra)\//],
  ['mongodb', /^(adapters|infra)\//],
])('%s is used only in %s', (library, allowed) => {
  expect(
    breaking(
      ({ file, target, typesOnly }) => target.startsWith(`library:${library}`) && !typesOnly && !allowed.test(file),
    ),
  ).toEqual([]);
});

test('workflow definitions import only types from outside the sandbox', () => {
  const sandbox = /^(workflows\/(definitions|contract)\/|library:@temporalio\/(workflow|common)$)/;
  expect(breaking(({ file, target, typesOnly }) => sandbox.test(file) && !typesOnly && !sandbox.test(target))).toEqual(
    [],
  );
});

test("a runbook imports the kit and its engine's lib, never a sibling, and the kit imports no runbook", () => {
  const isWrong = ({ file, target }) => {
    const [, engine, folder] = /^runbooks\/(?:(mysql|mongodb)\/([^/]+)|kit)\//.exec(file) ?? [];
    const allowed = new RegExp(`^runbooks/(kit|${engine}/lib|${engine}/${folder})/`);
    return (engine || file.startsWith('runbooks/kit/')) && target.startsWith('runbooks/') && !allowed.test(target);
  };
  expect(breaking(isWrong)).toEqual([]);
});

test('only the demo and dbabot/testing import the lab', () => {
  const isOutside = ({ file, target }) => target.startsWith('infra/lab/') && !/^infra\/(lab|testing)\//.test(file);
  expect(breaking(isOutside)).toEqual(['infra/cli/main.ts → infra/lab/demo.ts']);
});

test('there are no import circles, not even of types', () => {
  const circles = [];
  const done = new Set();
  function follow(file, path) {
    if (path.includes(file)) return circles.push([...path.slice(path.indexOf(file)), file].join(' → '));
    if (done.has(file)) return;
    for (const { target } of imports.filter((each) => each.file === file)) follow(target, [...path, file]);
    done.add(file);
  }
  for (const { file } of imports) follow(file, []);
  expect(circles).toEqual([]);
});

test('the workflow definitions and bot/ know no runbook by name', () => {
  const named = new RegExp(`['"\`](${namesOf(builtInRunbooks).join('|')})\\b|mysql|mongo`, 'i');
  const files = ['workflows/definitions', 'workflows/contract', 'bot'].flatMap(sourcesIn);
  expect(files.filter((file) => named.test(readFileSync(file, 'utf8')))).toEqual([]);
});

test("only the topologies ask about MySQL Shell's metadata", () => {
  const asking = sourcesIn('runbooks').filter((file) => /ShellMetadata|\.shell\b/.test(readFileSync(file, 'utf8')));
  expect(asking.filter((file) => !file.startsWith('runbooks/mysql/lib/topology/'))).toEqual([]);
});

test('every link in the docs leads to a file, and to a heading of it', () => {
  const pages = readdirSync('docs', { recursive: true }).flatMap((name) =>
    name.endsWith('.md') ? `docs/${name}` : [],
  );
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/^#+ |[^\w -]/g, '')
      .replaceAll(' ', '-');
  const broken = ['README.md', ...pages].flatMap((page) =>
    [...readFileSync(page, 'utf8').matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page;
      const isThere =
        existsSync(file) &&
        (!anchor ||
          readFileSync(file, 'utf8')
            .match(/^#+ .*/gm)
            .map(anchorOf)
            .includes(anchor));
      return isThere ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test('an action or probe name means one thing', () => {
  for (const all of [new Set(builtInActions()), new Set(builtInProbes())])
    expect(new Set(namesOf([...all])).size).toBe(all.size);
});

describe.each(builtInRunbooks)('$name', (runbook) => {
  test('has an example that works', () => {
    const { words, params } = parseCommand(`orders ${runbook.example}`);
    const clusters = [{ name: 'orders', engine: runbook.engine ?? 'mysql', members: ['db1', 'db2', 'db3'] }];
    expect(resolveProcedure(runbook, words, params, clusters).procedure.runbook).toBe(runbook.name);
  });

  test('has a page that names every parameter', () => {
    const page = readFileSync(`docs/runbooks/${runbook.name}.md`, 'utf8');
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
