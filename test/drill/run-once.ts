/** One run of a scenario, with one fault or none, and all that must be true afterwards. */
import { expect } from 'vitest';
import { buttonsOf } from '../../infra/lab/slack/local-slack.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { pollUntil } from '../../runbooks/wait.js';
import { isFinal } from '../../workflows/contract.js';
import { SlackRun } from '../support/world.js';
import { FAULTS } from './faults.js';
import { Wiretap } from './wiretap.js';

const RUN_LIMIT_MS = 120_000;
const PRESS_AGAIN_MS = 8000;
const ENDINGS = ['succeeded', 'rolled-back', 'partial', 'stale', 'refused'];

/** Presses Approve and Retry as a person would: again, if nothing comes of it. */
async function seeThrough(world, earlierCards) {
  let pressed = {};
  let run;
  const ended = async () => {
    const card = world.cards[earlierCards];
    run = card && new SlackRun(world, card);
    if (!run || isFinal(run.state)) return Boolean(run);
    const button = buttonsOf(card.blocks).find(({ action_id }) => ['approve', 'retry'].includes(action_id));
    if (button && (button.value !== pressed.value || Date.now() > pressed.at + PRESS_AGAIN_MS)) {
      const delivered = await run.press(button.action_id).catch(() => undefined);
      if (delivered) pressed = { value: button.value, at: Date.now() };
    }
    return false;
  };
  if (!(await pollUntil(ended, RUN_LIMIT_MS))) throw new Error(`The run did not end. Its card says:\n${run?.text}`);
  return run;
}

/** Returns the titles of the steps that the card shows as done. */
async function checkCardAndTrail(world, run, fault, sent) {
  expect(ENDINGS, run.text).toContain(run.state);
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
  if (unanswered.length === 0) {
    const recorded = of('outcome').flatMap(({ data }) => data.statements).length;
    expect(recorded, 'changes in the trail').toBeGreaterThanOrEqual(sent.filter(({ changes }) => changes).length);
  }

  const done = plan.steps.flatMap(({ title }, index) => (run.text.includes(`✅ ${title}`) ? [{ title, index }] : []));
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
  const checkServers = await scenario.begin(world);
  const tap = new Wiretap(world);
  try {
    let injecting;
    if (fault) {
      tap.catch(point).then((statement) => {
        injecting = FAULTS[fault](world, statement);
        injecting.catch(() => {});
      });
    }
    const earlierCards = world.cards.length;
    await world.slack.command(USERS.operator, `/dba ${scenario.commandFor?.() ?? scenario.command}`);
    const run = await seeThrough(world, earlierCards);
    if (fault && !injecting) throw new Error(`The run never sent that statement. Its card says:\n${run.text}`);
    await (await injecting)?.();

    try {
      const stepsDone = await checkCardAndTrail(world, run, fault, tap.points);
      const figures = await checkServers(run.state, { stepsDone, text: run.text });
      const retried = (await run.records('decision')).some(({ data }) => data.verdict === 'retry');
      return { state: run.state, retried, ...figures, points: tap.points };
    } catch (error) {
      const trail = (await run.records()).map(({ at, key, summary }) => `${at} ${key}: ${summary}`);
      throw new Error([error.message, run.text, ...trail].join('\n'));
    }
  } finally {
    tap.close();
  }
}
