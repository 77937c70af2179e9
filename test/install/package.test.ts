/** dbabot as people get it: installed outside the checkout. It needs git and an npm registry. */
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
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
