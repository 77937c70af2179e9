import { expect, test } from 'vitest';
import { $ } from 'zx/core';
import { CHANNELS, ROLES, USERS } from '../../infra/lab/slack/workspace.js';
import { CLI } from '../../infra/paths.js';
import { textOf } from '../support/run.js';
import { useTeam } from '../support/team.js';
import { SlackRun } from '../support/world.js';

const { operator, approver } = USERS;
const channel = CHANNELS.changes.id;
const { world, primaryOf } = useTeam(
  { payments: { approvals: 2, requireReason: true, channels: [channel] } },
  {
    settings: { roles: { ...ROLES, breakGlass: [operator.id] }, logins: { named: operator.id, unnamed: approver.id } },
  },
);

const posts = () =>
  world.slack.workspace.messages.filter(({ visibleTo, threadTs, broadcast }) => !visibleTo && (!threadTs || broadcast));

const cli = (login, args, input = '') =>
  $({
    nothrow: true,
    quiet: true,
    input,
    env: { ...process.env, SUDO_USER: login },
  })`${process.execPath} ${CLI} break-glass ${args} --config ${world.configFile}`;
const unreviewed = async () => (await world.cli('audit', '--unreviewed', '--json')).json().map(({ run }) => run);

test('breaking glass works on the command line while Slack is down, and is announced once Slack is back', async () => {
  const args = ['switchover', 'payments', '--reason', 'Slack is down'];
  await world.bot.stop();
  expect((await cli('stranger', args)).stderr).toContain('The login stranger is not under logins');
  expect((await cli('unnamed', args)).stderr).toContain('may not break glass');
  expect((await cli('named', args.slice(0, 2))).stderr).toContain('needs a reason');
  expect(await cli('named', args, 'no\n')).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining('Rejected'),
  });
  expect(await primaryOf('payments')).toBe('db1');

  const { exitCode, stdout, stderr } = await cli('named', args, 'payments\n');
  expect(stderr).toMatch(/What will happen[\s\S]*Type payments to go ahead/);
  expect([exitCode, await primaryOf('payments')]).toEqual([0, 'db2']);
  const [, id] = /Succeeded[\s\S]*Run (\w+) ·[\s\S]*Audit head/.exec(stdout);
  expect(await unreviewed()).toEqual([id]);

  await world.startBot();
  await expect.poll(() => posts().map(textOf).join()).toMatch(new RegExp(`Slack is down\\n.*review run ${id}`));
  const run = new SlackRun(
    world,
    world.cards.find(({ metadata }) => metadata.event_payload.id === id),
  );
  expect([run.card.channel, run.state]).toEqual([channel, 'succeeded']);
  expect(await world.replyTo(run.press('review', operator))).toContain('someone else');
  expect(await world.replyTo(run.press('review'))).toContain('is recorded');
  const uses = await world.audit.find({ kinds: ['cli', 'denied'], limit: 20 });
  expect(uses.map(({ summary }) => summary).join('\n')).toMatch(
    /stranger@\S+ was refused[\s\S]*named@\S+ ran dbabot break-glass switchover payments/,
  );
});
