import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { $ } from 'zx/core';
import { LocalSlack } from '../../infra/lab/slack/local-slack.js';
import { ROLES, USERS } from '../../infra/lab/slack/workspace.js';
import { Supervised } from '../../infra/servers/supervised.js';
import { resetSet } from './mysql.js';
import { copyRunbooks, createCarts } from './own-runbooks.js';
import { textOf } from './run.js';
import { sharedMysql } from './servers.js';

// What npm sets for its own scripts would make the installs below part of this checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(config_(local_)?prefix|package|lifecycle)/.test(name)),
);
export const inside = (cwd) => $({ cwd, env, quiet: true });

/** From `init` to an answer in Slack, and a clean stop. */
export async function expectToStart(lab, folder, dbabot) {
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
}

/** One in YAML and one in TypeScript, in a folder that has no node_modules, from the request to the receipt. */
export async function expectOwnRunbooks(lab, folder, dbabot) {
  const [slack, set] = [lab.own(await LocalSlack.start()), await sharedMysql()];
  set.tls = true;
  await resetSet(set);
  await createCarts(set.member('db1'));
  const config = join(folder, 'own.yaml');
  const keys = { slack: slack.config, roles: ROLES, runbooks: ['runbooks'], clusters: { orders: set.config } };
  copyRunbooks(join(folder, 'runbooks'));
  writeFileSync(config, stringify(keys));
  const product = lab.own(
    new Supervised({ command: dbabot, args: ['start', '--config', config], log: join(folder, 'own.log') }),
  );
  await product.awaitReady('dbabot start', async () => product.output.includes('dbabot is ready'));

  for (const [index, command] of ['expire-carts orders', 'credit-carts orders amount=3'].entries()) {
    const card = () => slack.workspace.messages.filter(({ metadata }) => metadata)[index];
    await slack.command(USERS.operator, `/dba ${command}`);
    await expect.poll(() => card() && textOf(card())).toContain('Awaiting approval');
    await slack.press(USERS.approver, card(), 'approve');
    await expect.poll(() => textOf(card())).toContain('Succeeded');
  }
  expect(await set.member('db1').value('(SELECT credit FROM shop.totals)')).toBe(30);
}
