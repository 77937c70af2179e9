import { expect, test } from 'vitest';
import { Secret } from '../../adapters/secret.js';
import { HmacSigner } from '../../adapters/signer.js';
import { partsOf } from '../../workflows/contract/plan-parts.js';
import { Authority } from '../../workflows/policy/authority.js';

const signer = new HmacSigner(new Secret('the key'));
const outsider = new HmacSigner(new Secret('another key'));
const authority = new Authority(signer, 'execution-1', () => ({ approvals: 1, alone: false }));

const request = signer.sign('request', { id: 'run1', cluster: 'orders', requester: { id: 'U1' } });
const step = (action) => ({ action, args: { member: 'db1' }, undo: 'not-needed', gate: { probe: action } });
const plan = { steps: [step('first'), step('second')], always: [], retryGate: { probe: 'retry' } };
const seals = authority.seal(request.payload, plan, 'hash');
const ticket = (part) => ({ ...part, planHash: 'hash', seal: seals[part.ref] });
const { steps, retry } = partsOf(plan);

const approval = (changes = {}, by = signer) =>
  by.sign('decision', {
    run: 'run1',
    cluster: 'orders',
    verdict: 'approve',
    gate: 'gate-1',
    planHash: 'hash',
    by: { id: 'U2' },
    ...changes,
  });
const gateInput = (changes = {}) => ({
  request,
  ticket: ticket(steps[0].gate),
  gate: 'gate-1',
  approvals: [approval()],
  ...changes,
});
const clearance = authority.clear(gateInput());
const stepInput = (changes = {}) => ({ request, ticket: ticket(steps[0].step), clearance, ...changes });

test('an approved gate passes, and so does the step behind it, also after a trip through JSON', () => {
  expect(() => authority.checkGate(JSON.parse(JSON.stringify(gateInput())))).not.toThrow();
  expect(() => authority.checkStep(JSON.parse(JSON.stringify(stepInput())))).not.toThrow();
});

test.each([
  ['no approval', [], 'Nobody has approved'],
  ['another key', [approval({}, outsider)], 'not signed by the bot'],
  [
    'a rejection turned into an approval',
    [{ ...approval({ verdict: 'reject' }), payload: approval().payload }],
    'not signed by the bot',
  ],
  ['a rejection', [approval({ verdict: 'reject' })], 'not an approval'],
  ['the requester', [approval({ by: { id: 'U1' } })], 'someone else'],
  ['another run', [approval({ run: 'run2' })], 'another run'],
  ['a role on another cluster', [approval({ cluster: 'sandbox' })], 'another run'],
  ['another gate', [approval({ gate: 'gate-2' })], 'another gate or plan'],
  ['another plan', [approval({ planHash: 'other' })], 'another gate or plan'],
])('a gate is not passed with %s', (_, approvals, message) => {
  expect(() => authority.checkGate(gateInput({ approvals }))).toThrow(message);
});

test('a gate needs as many different people as the policy says, and a passed gate outlives a change to it', () => {
  const under = (approvals, alone = false) => new Authority(signer, 'execution-1', () => ({ approvals, alone }));
  const by = (...ids) => gateInput({ approvals: ids.map((id, at) => approval({ by: { id }, at })) });
  expect(() => under(2).checkGate(by('U2', 'U3'))).not.toThrow();
  expect(() => under(2).checkGate(by('U2', 'U2'))).toThrow('needs 2 approvers, and has 1');
  expect(() => under(2).checkGate(by('U2', 'U1'))).toThrow('someone else');
  expect(() => under(1, true).checkGate(by('U1'))).not.toThrow();
  expect(() => under(1, true).checkGate(by())).toThrow('Nobody has approved');
  expect(() => under(0, true).checkGate(by())).not.toThrow();
  expect(() => under(0, true).checkGate({ ...by(), ticket: ticket(retry), gate: 'gate-1/retry-1' })).toThrow('Nobody');
  expect(() => under(5).checkStep(stepInput())).not.toThrow();
});

test("a gate cannot be passed on Retry's lighter checks", () => {
  expect(() => authority.checkGate(gateInput({ ticket: ticket(retry) }))).toThrow('another gate');
});

test.each([
  [
    'changed arguments',
    { ticket: { ...ticket(steps[0].step), content: { ...step('first'), args: { member: 'db2' } } } },
    'not part of the approved plan',
  ],
  ['a later gate unpassed', { ticket: ticket(steps[1].step) }, 'has not been passed'],
  ['its gate renamed', { ticket: { ...ticket(steps[1].step), gate: 'gate-1' } }, 'not part of the approved plan'],
  ['a forged clearance', { clearance: outsider.sign('clearance', clearance.payload) }, 'has not been passed'],
  [
    'a clearance from another execution',
    { clearance: new Authority(signer, 'execution-2').clear(gateInput()) },
    'has not been passed',
  ],
  [
    'another requester',
    { request: { ...request, payload: { ...request.payload, requester: { id: 'U9' } } } },
    'not signed by the bot',
  ],
])('a step does not run with %s', (_, changes, message) => {
  expect(() => authority.checkStep(stepInput(changes))).toThrow(message);
});
