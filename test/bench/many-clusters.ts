import { once } from 'node:events';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { textOf } from '../support/run.js';
import { inTurns, median, show, target, timeOf } from './report.js';
import { startStage } from './stage.js';

const SIZES = [200, 2000];
const ROUNDS = 3;

/** Leading zeros give each cluster its own spelling of 127.0.0.1, so one real set stands for all of them. */
const hostOf = (n) =>
  [
    '127',
    '0'.repeat(1 + (n % 13)),
    '0'.repeat(1 + (Math.floor(n / 13) % 13)),
    `${'0'.repeat(Math.floor(n / 169))}1`,
  ].join('.');

export async function benchManyClusters(lab) {
  const set = await MysqlSet.start(lab, { size: 2, tls: false });
  const clusterAt = (n) => ({
    ...set.config,
    members: Object.fromEntries(set.members.map(({ name, port }) => [name, `${hostOf(n)}:${port}`])),
    labels: { all: 'yes', few: n < SIZES[0] ? 'yes' : 'no' },
  });
  const { slack } = await startStage(
    lab,
    Object.fromEntries(Array.from({ length: SIZES[1] }, (_, n) => [`c${n}`, clusterAt(n)])),
  );
  const progress = new Set();
  slack.workspace.on(
    'change',
    (message) =>
      /[\d,]+ of 2,000 clusters so far/.test(textOf(message)) && progress.add(message.metadata ? 'fleet' : 'readiness'),
  );

  async function answered(command, pattern) {
    await slack.command(USERS.operator, `/dba ${command}`);
    for (;;) {
      const [message] = await once(slack.workspace, 'change', { signal: AbortSignal.timeout(900_000) });
      if (pattern.test(textOf(message))) return message;
      if (/no clear answer|Refused/.test(textOf(message))) throw new Error(textOf(message));
    }
  }
  const readiness = (label, size) => () =>
    timeOf(() => answered(`readiness ${label}`, new RegExp(`Readiness: ${size} of`)));
  const fleet = (label) => async () => {
    const began = performance.now();
    const card = await answered(`fleet switchover ${label}`, /Awaiting approval\. An approver/);
    const ms = performance.now() - began;
    await Promise.all([answered('help fleet', /Rejected\./), slack.press(USERS.approver, card, 'reject')]);
    return ms;
  };
  await readiness('few:yes', SIZES[0])();
  for (const [name, ways] of Object.entries({
    readiness: { few: readiness('few:yes', SIZES[0]), all: readiness('all:yes', SIZES[1]) },
    fleet: { few: fleet('few:yes'), all: fleet('all:yes') },
  })) {
    const { few, all } = await inTurns(ROUNDS, ways);
    show(`${name}, 200 clusters`, few);
    show(`${name}, 2,000 clusters`, all);
    target(`${name}, with ten times the clusters`, median(all) / median(few), 10, 'times');
    console.log(`  ${name}: progress was ${progress.has(name) ? '' : 'NOT '}shown`);
  }
}
