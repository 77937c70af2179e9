import { expect, test } from 'vitest';
import { sections, text } from '../../bot/render/blocks.js';
import { renderCard } from '../../bot/render/card.js';
import { toPlainText } from '../../bot/render/plain-text.js';
import { renderThread } from '../../bot/render/thread.js';
import { refuseMessage } from '../../infra/lab/slack/limits.js';
import { compareFacts } from '../../workflows/activities/differences.js';
import { FINAL_STATES, OPEN_STATES } from '../../workflows/contract/run.js';
import { fc } from '../support/properties.js';

const hostile = fc
  .array(
    fc.constantFrom(
      '<!channel>',
      '<@U9>',
      '&amp;',
      '*b*',
      '_i_',
      '`',
      ':100:',
      ' ',
      '\n',
      'word',
      '😀',
      '&'.repeat(900),
    ),
    { minLength: 1, maxLength: 8 },
  )
  .map((parts) => `x${parts.join('')}`);

const at = '2030-01-01T00:00:00.000Z';

const audience = { approvers: ['U2', 'S1'], onCall: ['U2'], now: Date.parse(at) };

function viewOf(state, words, stepCount) {
  const check = { title: words, member: words, status: 'warn', expected: words, seen: words, remedy: words };
  const step = { title: words, undo: { title: words }, gate: { title: words, confirm: words }, cancelLeaves: words };
  const gates = {
    'awaiting-approval': { id: 'gate-2', kind: 'approval', step: 1, openedAt: at, expiresAt: at },
    paused: { id: 'pause', kind: 'pause', step: 1 },
    'needs-attention': { id: 'retry', kind: 'attention' },
  };
  return {
    state,
    request: {
      id: 'run1',
      runbook: 'r',
      cluster: 'c',
      params: { p: words },
      reason: words,
      requester: { id: 'U1' },
      requestedAt: at,
      breakGlass: 'slack',
    },
    plan: {
      title: words,
      effects: [words],
      risk: words,
      reversal: words,
      checks: [check],
      steps: Array(stepCount).fill(step),
      always: [step],
    },
    steps: Array(stepCount).fill({ status: 'done', outcome: { figures: [{ label: words, text: words }] } }),
    cleanUps: [{ status: 'running' }],
    gate: gates[state],
    decisions: [{ verdict: 'approve', by: { id: 'U2' }, at }],
    problems: [{ ...check, status: 'fail' }],
    members: [{ name: words, role: words, summary: words }],
    message: words,
    cancellable: true,
    review: { by: { id: 'U2' }, at, note: words },
  };
}

test('in every state, and whatever the text, Slack accepts the card and its thread, and nobody else is notified', () => {
  fc.assert(
    fc.property(
      fc.constantFrom(...OPEN_STATES, ...FINAL_STATES),
      hostile,
      fc.integer({ min: 2, max: 30 }),
      (state, words, stepCount) => {
        const view = viewOf(state, words, stepCount);
        const { message, overflow } = renderCard(view, 'hash');
        for (const sent of [message, ...renderThread(view, overflow, audience)]) {
          expect(refuseMessage(sent)).toBeUndefined();
          expect(JSON.stringify(sent)).not.toMatch(/<!channel|<@U9/);
        }
      },
    ),
    { numRuns: 100 },
  );
});

test('a plan too long for one message keeps its buttons, and every step is on the card or in the thread', () => {
  const view = viewOf('awaiting-approval', 'words', 600);
  view.plan.steps = view.plan.steps.map((step, index) => ({ ...step, title: `Do the thing numbered ${index}.` }));
  const { message, overflow } = renderCard(view, 'hash');
  expect(toPlainText(message.blocks)).toMatch(/Read the rest in the thread\.\n\n\[ Approve \]/);
  const all = [message, ...renderThread(view, overflow, audience)].map(({ blocks }) => toPlainText(blocks)).join();
  expect(view.plan.steps.filter(({ title }) => !all.includes(title))).toEqual([]);
});

test.each(['GRANT RELOAD ON *.* TO x', 'super_read_only and _private_', 'a < b && c > d', 'uuid:1-5:100:200', '&lt;'])(
  '%s reads as written',
  (words) => {
    expect(toPlainText(sections([text(words)]))).toBe(words);
  },
);

test('buttons carry identifiers only', () => {
  const [approve] = renderCard(viewOf('awaiting-approval', 'words', 2), 'hash').message.blocks.at(-1).elements;
  expect(approve).toMatchObject({ action_id: 'approve', value: 'run1 gate-2 hash' });
});

test("the local Slack refuses what Slack's limits forbid", () => {
  const section = (words) => ({ type: 'section', text: { type: 'mrkdwn', text: words } });
  for (const blocks of [[section('')], [section('x'.repeat(3001))], Array(51).fill(section('x'))]) {
    expect(refuseMessage({ text: 'x', blocks })).toMatch(/^invalid_blocks/);
  }
});

test.each([
  ['db2: innodb_buffer_pool_size', '134217728', '268435456', 'It was 128 MB in the plan, and is 256 MB now.'],
  [
    'db2: Replication',
    '[{"source":"db1","delaySeconds":60}]',
    '[{"source":"db3","delaySeconds":600}]',
    'Its source was db1 in the plan, and is db3 now. Its delay was 1 min in the plan, and is 10 min now.',
  ],
  ['Definition', 'a'.repeat(64), 'b'.repeat(64), 'It is no longer the one that the plan was made for.'],
  ['alice has reader', 'no', 'yes', 'That was not so in the plan, and is now.'],
  ['Primary', 'db1', undefined, 'It was db1 in the plan, and is not set now.'],
])('a change of %s is told in sentences', (name, planned, now, detail) => {
  expect(compareFacts({ [name]: planned, same: 'x' }, { [name]: now, same: 'x' })).toMatchObject([{ detail }]);
});
