import { expect, test, vi } from 'vitest';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { useEngine } from '../support/engine.js';
import { textOf } from '../support/run.js';

const world = useEngine();

const many = (amount) =>
  Object.fromEntries(
    Array.from({ length: amount }, (_, n) => [
      `cluster-number-${n}`,
      { ...world.clusters.orders, members: { db1: `db${n}.invalid` } },
    ]),
  );

test('a list that is too long for Slack arrives whole as a file, and the command line prints it too', async () => {
  await world.reconfigure({ clusters: many(2000) });
  const { replies } = await world.slack.command(USERS.operator, '/dba clusters');
  await expect.poll(() => replies.map(textOf).join()).toContain('all of it as a file');
  expect(
    String(world.slack.workspace.messages.findLast(({ file }) => file).file.content).match(/cluster-number/g),
  ).toHaveLength(2000);
  expect((await world.cli('clusters', '--json')).json()).toHaveLength(2000);
});

test('backups that are due together are spread', async () => {
  await world.reconfigure({ clusters: many(9), backups: { folder: 'backups', schedule: 'Sun 02:00 UTC' } });
  const nextOf = async (name) =>
    (await world.client.schedule.getHandle(`dbabot-routine/${name}/backup/1`).describe()).info.nextActionTimes[0];
  const starts = await vi.waitFor(() => Promise.all(Object.keys(many(9)).map(nextOf)), { timeout: 60_000 });
  expect(new Set(starts.map(Number)).size).toBeGreaterThan(5);
  for (const start of starts) expect(start.toISOString()).toMatch(/T02:0[012]/);
});
