/** One run of a scenario, with one fault or none, and all that must be true afterwards. */

import { WorkflowNotFoundError } from '@temporalio/client';
import { expect, vi } from 'vitest';
import { buttonsOf } from '../../infra/lab/slack/local-slack.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { pollUntil } from '../../runbooks/kit/wait.js';
import { isFinal } from '../../workflows/contract/run.js';
import { lockWorkflowId } from '../../workflows/contract/temporal.js';
import { SlackRun } from '../support/world.js';
import { FAULTS } from './faults.js';
import { Wiretap } from './wiretap.js';

const RUN_LIMIT_MS = 180_000;
const PRESS_AGAIN_MS = 8000;
const ENDINGS = ['succeeded', 'rolled-back', 'partial', 'stale', 'refused'];

/** Presses Approve, Retry and Resume as a person would: again, if nothing comes of it. A fleet's runs may have cards too. */
async function seeThrough(world, runs) {
  const pressed = new Map();
  const ended = async () => {
    for (const run of runs()) {
      const button = buttonsOf(run.card.blocks).find(({ action_id }) =>
        ['approve', 'retry', 'resume'].includes(action_id),
      );
      if (!button || Date.now() < (pressed.get(button.value) ?? 0) + PRESS_AGAIN_MS) continue;
      if (await run.press(button.action_id).catch(() => undefined)) pressed.set(button.value, Date.now());
    }
    return runs().length > 0 && runs().every(({ state }) => isFinal(state)) && (await isUnlocked(world));
  };
  if (!(await pollUntil(ended, RUN_LIMIT_MS)))
    throw new Error(
      `The run did not end, or its lock is still held. Its card says:\n${runs()
        .map(({ text }) => text)
        .join('\n')}`,
    );
}

async function isUnlocked({ client, clusters }) {
  const isFree = (cluster) =>
    client.workflow
      .getHandle(lockWorkflowId(cluster))
      .describe()
      .then(
        ({ status }) => status.name !== 'RUNNING',
        (error) => error instanceof WorkflowNotFoundError,
      );
  return (await Promise.all(Object.keys(clusters).map(isFree))).every(Boolean);
}

/** Returns the titles of the steps that the card shows as done. */
async function checkCardAndTrail(world, run, { fault, sent, mayEnd }) {
  const endings =
    !fault || fault === 'Pause and Resume' ? ['succeeded'] : [...ENDINGS, fault === 'Cancel' && 'cancelled'];
  expect([...endings, mayEnd], run.text).toContain(run.state);
  expect(world.cards.filter((card) => card.metadata.event_payload.id === run.id)).toHaveLength(1);
  await expect.poll(() => run.records('finished')).toMatchObject([{ data: { state: run.state } }]);
  // The card can be ahead of it, and until it has closed the same request counts as a duplicate.
  const workflow = await world.handleOf(run);
  await expect.poll(async () => (await workflow.describe()).status.name).toBe('COMPLETED');
  expect(await world.audit.verify()).toMatchObject({ intact: true });
  expect(await run.records('requested')).toHaveLength(1);

  const records = await run.records();
  const of = (kind) => records.filter((record) => record.kind === kind);
  const [{ data: ending }] = of('finished');
  const { plan } = of('planned').find(({ data }) => data.planHash === ending.planHash).data;
  expect(of('decision').map(({ data }) => data.at)).toEqual(ending.decisions.map(({ at }) => at));

  const attemptOf = ({ key }) => key.replace(/\/\w+$/, '');
  const intentOf = (outcome) => of('intent').find((intent) => attemptOf(intent) === attemptOf(outcome));
  for (const outcome of of('outcome')) expect(intentOf(outcome)?.seq, outcome.key).toBeLessThan(outcome.seq);
  const unanswered = of('intent').filter((intent) => !of('outcome').some((outcome) => intentOf(outcome) === intent));
  expect(unanswered.length, 'attempts without an outcome').toBeLessThanOrEqual(Number(fault === 'worker killed'));
  const unannounced = sent.filter(({ changes, place }) => changes && !/step|clean-up/.test(place));
  expect(unannounced, 'changes sent before any intent').toEqual([]);
  // A fleet's statements are in the records of its runs.
  if (unanswered.length === 0 && !ending.request.fleet) {
    const recorded = of('outcome').flatMap(({ data }) => data.statements).length;
    expect(recorded, 'changes in the trail').toBeGreaterThanOrEqual(sent.filter(({ changes }) => changes).length);
  }

  const done = plan.steps.flatMap(({ title }, index) =>
    ending.steps[index].status === 'done' ? [{ title, index }] : [],
  );
  const ticked = run.text.split(/\n(?:Steps|Clean-up)\n/)[1]?.match(/(?<=^✅ ).*/gm) ?? [];
  expect(ticked, 'steps that the card shows as done').toEqual(done.map(({ title }) => title));
  for (const { title, index } of done) {
    const outcomes = of('outcome').filter(({ data }) => data.step === `step-${index + 1}` && data.phase === 'do');
    expect(
      outcomes.map(({ data }) => data.status),
      title,
    ).toContain('done');
  }
  if (run.state === 'succeeded') expect(done).toHaveLength(plan.steps.length);
  return done.map(({ title }) => title);
}

export async function runOnce(world, scenario, fault, point) {
  await world.hosts.reset();
  const checkServers = await scenario.begin(world);
  const tap = new Wiretap(world);
  const earlierCards = world.cards.length;
  const runs = () => world.cards.slice(earlierCards).map((card) => new SlackRun(world, card));
  let injecting;
  try {
    if (fault) {
      const run = () => vi.waitUntil(() => runs()[0], { timeout: RUN_LIMIT_MS });
      tap.catch(point).then((statement) => {
        injecting = FAULTS[fault](world, statement, { point, run });
        injecting.catch(() => {});
      });
    }
    await world.slack.command(USERS.operator, `/dba ${scenario.commandFor?.() ?? scenario.command}`);
    await seeThrough(world, runs);
    const [run] = runs();
    if (fault && !injecting) throw new Error(`The run never sent that statement. Its card says:\n${run.text}`);
    await (await injecting)?.();
    injecting = undefined;
    tap.close();
    try {
      const stepsDone = await checkCardAndTrail(world, run, { fault, sent: tap.points, mayEnd: scenario.mayEnd });
      const figures = await checkServers(run.state, { stepsDone, text: run.text, id: run.id, fault });
      const retried = (await run.records('decision')).some(({ data }) => data.verdict === 'retry');
      return { state: run.state, retried, ...figures, points: tap.points };
    } catch (error) {
      const trail = (await run.records()).map(({ at, key, summary }) => `${at} ${key}: ${summary}`);
      throw new Error([error.message, run.text, ...trail].join('\n'));
    }
  } finally {
    await injecting?.then((end) => end?.()).catch(() => {});
    tap.close();
    await world.tidy({ keepsConfig: true });
  }
}
