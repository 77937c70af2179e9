import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { $ } from 'zx/core';
import { Lab } from '../../infra/lab/lab.js';
import { expectToStart, inside } from '../support/installed.js';

const lab = new Lab();
const repository = lab.subfolder('repository');
/** The working tree as a repository of its own, so that what is not yet committed is tested too. */
beforeAll(async () => {
  for (const file of (await $`git ls-files --cached --others --exclude-standard`).lines()) {
    mkdirSync(dirname(join(repository, file)), { recursive: true });
    cpSync(file, join(repository, file));
  }
  await inside(
    repository,
  )`git init && git add --all && git -c user.name=test -c user.email=test@example.com commit --message copy`;
});
afterAll(() => lab.stop());

const ways = {
  async 'npm pack, globally'(folder) {
    const tarball = (await inside(repository)`npm pack --silent --pack-destination ${folder}`).lines().at(-1);
    await inside(folder)`npm install --global --prefix ${folder} ./${tarball}`;
    return join(folder, 'bin', 'dbabot');
  },
  async 'a git URL, into a project'(folder) {
    writeFileSync(join(folder, 'package.json'), '{}');
    await inside(folder)`npm install ${`git+file://${repository}`}`;
    return join(folder, 'node_modules', '.bin', 'dbabot');
  },
  async 'a git URL, globally'(folder) {
    await inside(folder)`npm install --global --install-links --prefix ${folder} ${`git+file://${repository}`}`;
    return join(folder, 'bin', 'dbabot');
  },
};

test.each(Object.keys(ways))('installed from %s, the scripted demo, init and start work', async (way) => {
  const folder = lab.subfolder(way.replace(/\W+/g, '-'));
  const dbabot = await ways[way](folder);
  expect((await inside(folder)`${dbabot} demo --scripted`).stdout).toMatch(
    /db2 alone is writable[\s\S]*its files shrank/,
  );
  await expectToStart(lab, folder, dbabot);
});

test('in a project, each starter passes its own test, and TypeScript knows the types', async () => {
  const folder = lab.subfolder('starters');
  const tarball = (await inside(repository)`npm pack --silent --pack-destination ${folder}`).lines().at(-1);
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  await inside(folder)`npm install ./${tarball} @types/node@20`;
  for (const engine of ['mysql', 'mongodb']) {
    await inside(folder)`npx dbabot new-runbook ${engine}-yaml --engine ${engine}`;
    await inside(folder)`npx dbabot new-runbook ${engine}-ts --engine ${engine} --typescript`;
  }
  const tests = readdirSync(join(folder, 'runbooks')).filter((name) => name.endsWith('.test.mjs'));
  expect((await inside(join(folder, 'runbooks'))`node --test --test-reporter tap ${tests}`).stdout).toContain(
    '# pass 4',
  );
  await expect(inside(folder)`npx dbabot new-runbook mysql-yaml`).rejects.toThrow('Nothing was written');

  const check = (...files) =>
    inside(
      folder,
    )`${join(process.cwd(), 'node_modules/.bin/tsc')} --noEmit --strict --skipLibCheck --module nodenext --types node ${files}`;
  await check('runbooks/mysql-ts.ts', 'runbooks/mongodb-ts.ts');
  const starter = readFileSync(join(folder, 'runbooks/mysql-ts.ts'), 'utf8');
  writeFileSync(join(folder, 'wrong.ts'), starter.replace('({ roles }, { days })', '({ roles }, { dayz: days })'));
  expect((await check('wrong.ts').nothrow()).stdout).toContain("Property 'dayz' does not exist");
});
