/** dbabot as people get it: installed outside the checkout. It needs git and an npm registry. */
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { $ } from 'zx/core';
import { Lab } from '../../infra/lab/lab.js';
import { LocalSlack } from '../../infra/lab/slack/local-slack.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { Supervised } from '../../infra/lab/supervised.js';
import { textOf } from '../support/world.js';

const lab = new Lab();
const repository = lab.subfolder('repository');
// What npm sets for its own scripts would make the installs below part of this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(config_(local_)?prefix|package|lifecycle)/.test(name)),
);
const inside = (cwd) => $({ cwd, env, quiet: true });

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

  const slack = lab.own(await LocalSlack.start());
  await inside(folder)`${dbabot} init`;
  const config = join(folder, 'dbabot.yaml');
  writeFileSync(join(folder, 'secrets', 'slack-bot-token'), slack.credentials.botToken);
  writeFileSync(join(folder, 'secrets', 'slack-app-token'), slack.credentials.appToken);
  const starter = readFileSync(config, 'utf8').replaceAll(/db(\d)\.example\.com:3306/g, '127.0.0.$1:1');
  writeFileSync(config, starter.replace('slack:\n', `slack:\n  apiUrl: ${slack.config.apiUrl}\n`));
  const product = lab.own(
    new Supervised({ command: dbabot, args: ['start', '--config', config], log: join(folder, 'start.log') }),
  );
  await product.awaitReady('dbabot start', async () => product.output.includes('dbabot is ready'));

  // The answer goes through the bot, Temporal and the worker.
  const { replies } = await slack.command(USERS.operator, '/dba status orders');
  await expect.poll(() => replies.map(textOf).join()).toMatch(/orders: MySQL replica set[\s\S]*Cannot reach db1/);
  product.signal('SIGTERM');
  expect(await product.exited).toEqual([0, null]);
});
