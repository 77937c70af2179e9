import { setTimeout as sleep } from 'node:timers/promises';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { pollUntil } from '../../runbooks/kit/wait.js';
import { peakMegabytes, percentile, show, target } from './report.js';
import { startStage } from './stage.js';

const CLUSTERS = 200;
const COMMANDS = 1000;
const PER_SECOND = 50;
const LIMIT_MS = 180_000;

const hostOf = (index) => `127.0.0.${index + 1}`;

/** One real set that answers on 200 loopback addresses stands for 200 clusters, so only one run can be carried out. */
async function startClusters(lab) {
  const hosts = Array.from({ length: CLUSTERS }, (_, index) => hostOf(index));
  const set = await MysqlSet.start(lab, { options: [`bind-address=${hosts}`, 'max-connections=1000'] });
  const membersOn = (host) =>
    set.members.map(({ name, port, address }) => [name, { address: `${host}:${port}`, replicationAddress: address }]);
  return Object.fromEntries(
    hosts.map((host, index) => [`c${index}`, { ...set.config, members: Object.fromEntries(membersOn(host)) }]),
  );
}

export async function benchLoad(lab) {
  const stage = await startStage(lab, await startClusters(lab), { apart: true });
  const { slack } = stage;
  const cards = () => slack.workspace.messages.filter(({ metadata }) => metadata);
  const countOf = (state) => cards().filter(({ metadata }) => metadata.event_payload.state === state).length;

  // One command in five starts a run.
  const commandAt = (n) => {
    const cluster = `c${Math.floor(n / 5)}`;
    return [
      `switchover ${cluster} to=db2`,
      `status ${cluster}`,
      'help switchover',
      `audit ${cluster}`,
      `runs ${cluster}`,
    ][n % 5];
  };
  const began = performance.now();
  const exchanges = await Promise.all(
    Array.from({ length: COMMANDS }, async (_, n) => {
      const due = (n * 1000) / PER_SECOND;
      await sleep(due);
      const exchange = await slack.command(USERS.operator, `/dba ${commandAt(n)}`);
      // From when it was due, so that a sender that falls behind hides nothing.
      return {
        ...exchange,
        verb: commandAt(n).split(' ')[0],
        startsRun: n % 5 === 0,
        ms: performance.now() - began - due,
      };
    }),
  );
  await pollUntil(async () => countOf('awaiting-approval') === CLUSTERS, LIMIT_MS);
  const allOpenMs = performance.now() - began;
  const questions = exchanges.filter(({ startsRun }) => !startsRun);
  await pollUntil(async () => questions.every(({ replies }) => replies.length > 0), LIMIT_MS);
  const failed = questions.filter(
    ({ replies }) => !replies[0] || /no clear answer|did not answer/.test(JSON.stringify(replies)),
  );
  const peaks = { bot: [peakMegabytes(stage.bot)], worker: [peakMegabytes(stage.worker)] };

  await Promise.all([stage.bot.kill(), stage.worker.kill()]);
  const [bot, worker] = await Promise.all([stage.start('bot'), stage.start('worker')]);
  const open = cards().filter(({ metadata }) => metadata.event_payload.state === 'awaiting-approval');
  for (const [index, card] of open.entries()) {
    await slack.press(USERS.approver, card, index === 0 ? 'approve' : 'reject');
    await sleep(1000 / PER_SECOND);
  }
  const ended = () => countOf('rejected') + countOf('succeeded');
  await pollUntil(async () => ended() === CLUSTERS, LIMIT_MS);
  peaks.bot.push(peakMegabytes(bot));
  peaks.worker.push(peakMegabytes(worker));

  const acknowledgements = exchanges.map(({ ms }) => ms);
  console.log(`${COMMANDS} commands at ${PER_SECOND} a second, which open a run on each of ${CLUSTERS} clusters`);
  show('Acknowledgement', acknowledgements);
  console.log(`  ${open.length} runs awaited approval after ${(allOpenMs / 1000).toFixed(1)} s`);
  if (failed.length > 0) console.log(`  Timed out: ${[...new Set(failed.map(({ verb }) => verb))]}`);
  console.log(`  After kill -9 of both roles: ${countOf('succeeded')} succeeded, ${countOf('rejected')} rejected`);
  target('Acknowledgement, 99th percentile', percentile(acknowledgements, 0.99), 200, 'ms');
  target(`Of ${questions.length} commands that only read, timed out`, failed.length, 0, 'commands');
  target('Runs lost or doubled', CLUSTERS - ended() + Math.abs(cards().length - CLUSTERS), 0, 'runs');
  target('Peak memory of the bot', Math.max(...peaks.bot), 600, 'MB');
  target('Peak memory of the worker', Math.max(...peaks.worker), 600, 'MB');
}
