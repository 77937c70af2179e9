import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { launchBrowser } from '../support/browser.js';
import { startDemo } from '../support/demo.js';

test('in a real browser one person asks and another approves, and Ctrl-C cleans up', async () => {
  const demo = startDemo();
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  await expect.poll(() => demo.output, { timeout: 120_000 }).toContain('Open http');
  const page = await browser.newPage();
  await page.setViewport({ width: 390, height: 844 });
  await page.goto(/http:\S+/.exec(demo.output)[0]);
  await page.waitForSelector('#user option');
  const shown = () => page.$eval('main', (main) => main.textContent);
  const approve = async () => {
    await page.locator('[data-action=approve]').click();
    await page.waitForSelector('dialog[open]');
    expect(await page.$eval('dialog p', (question) => question.textContent)).toContain(
      'Writes to orders pause for up to 5 s',
    );
    await page.locator('#confirm').click();
  };

  await page.type('#command', '/dba switchover orders to=db2 reason="<b>urgent</b>"');
  await page.keyboard.press('Enter');
  await page.waitForSelector('[data-state=awaiting-approval] details');
  expect(await shown()).toContain('Reason: <b>urgent</b>');
  expect(await page.$eval('main', (main) => main.scrollWidth <= main.clientWidth)).toBe(true);
  await approve();
  await expect.poll(shown).toMatch(/Only visible to you\s+⛔ You asked for this run/);

  await page.select('#user', USERS.approver.id);
  await approve();
  await page.waitForSelector('[data-state=succeeded]');
  expect(await shown()).toMatch(/Write pause[\s\S]*Approved by @Demo Approver/);
  expect(await shown()).not.toContain('Only visible to you');

  expect(await demo.leftovers()).not.toEqual([]);
  demo.signal('SIGINT');
  expect((await demo.running).exitCode).toBe(0);
  expect(await demo.leftovers()).toEqual([]);
}, 180_000);

test('each incident of the demo is cleared by buttons alone, from its alert to green', {
  timeout: 400_000,
}, async () => {
  const demo = startDemo();
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  await expect.poll(() => demo.output, { timeout: 120_000 }).toContain('Open http');
  const page = await browser.newPage();
  await page.goto(/http:\S+/.exec(demo.output)[0]);
  await page.waitForSelector('#incident:not([hidden])');
  const shown = () => page.$eval('main', (main) => main.textContent);

  for (const [incident, headline, done] of [
    ['a lock pile-up', '20 sessions blocked on db1', 'Killed: 1 session'],
    ['a broken replica', 'Replication has stopped on db2', 'Skipped on db2'],
    ['an errant transaction', 'db3 has errant GTIDs', 'Covered on db1'],
  ]) {
    await page.select('#user', USERS.operator.id);
    await page.select('#incident', incident);
    await expect.poll(shown).toContain(`orders: ${headline}`);
    await page.locator('[data-state=open] [data-action=fix]').click();
    await page.waitForSelector('[data-state=awaiting-approval]');
    await page.select('#user', USERS.approver.id);
    await page.locator('[data-action=approve]').click();
    await page.locator('dialog[open] #confirm').click();
    await expect.poll(shown).toContain(done);
    await expect.poll(shown).toMatch(new RegExp(`Cleared after [^.]+. It was orders: ${headline}`));
  }
  await page.type('#command', '/dba status orders');
  await page.keyboard.press('Enter');
  await expect.poll(shown).toContain('All is well');
  expect(await page.$$('[data-state=open]')).toEqual([]);
});

test('the lab cleans up even when its owner is killed outright', async () => {
  const demo = startDemo();
  await expect.poll(async () => (await demo.leftovers()).join()).toContain('--defaults-file');
  demo.signal('SIGKILL');
  await expect.poll(demo.leftovers).toEqual([]);
});

test('without an installer the demo says so, and names the remedy', async () => {
  const empty = mkdtempSync(join(tmpdir(), 'dbabot-empty-'));
  onTestFinished(() => rmSync(empty, { recursive: true }));
  const env = { PATH: empty, DBABOT_CACHE: empty, MAMBA_EXE: '', CONDA_EXE: '', DBABOT_MYSQLD_8_4: '' };
  const { exitCode, stderr } = await startDemo(['--scripted'], env).running;
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/no micromamba, mamba or conda.*DBABOT_MYSQLD_8_4/);
});
