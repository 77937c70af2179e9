import { parse } from 'csv-parse/sync';
import { expect, onTestFinished, test } from 'vitest';
import { bloat, MongoWriter } from '../../../infra/lab/mongo-workload.js';
import { useDirect } from '../../support/direct.js';
import {
  compactsOn,
  failCommand,
  failPoint,
  fileSizes,
  holdCompact,
  holdStepDown,
  primaryName,
  reconfigureSet,
  termOf,
} from '../../support/mongo.js';
import { SLOW } from '../../support/slow.js';

let set;
const world = useDirect({
  mysql: false,
  mongo: true,
  setUp({ mongo, clusters }) {
    set = mongo;
    clusters.events.maxLag = '2s';
  },
});

const m = (name) => set.member(name);
const MB = 1024 ** 2;
const shrunk = async (what) => (await fileSizes(set.members, what)).map((bytes) => bytes < 10 * MB);
const sent = async (run, command) =>
  (await run.statements()).filter((statement) => statement.includes(`{"${command}"`));

function writing() {
  const writer = new MongoWriter(set.client);
  onTestFinished(() => writer.stop());
  return writer;
}

async function atSecondGate() {
  await bloat(set.client, set.members);
  const run = await world.approved('compact events');
  await run.shows(/Next: Step m1 down/);
  return run;
}

test('under majority writes every member shrinks, the primary last and as a secondary, and no write is lost', async () => {
  await bloat(set.client, set.members);
  await bloat(set.client, set.members, { collection: 'larger', documents: 3000 });
  const before = await fileSizes(set.members);
  const writer = writing();
  const run = await (await world.request('compact events')).reaches('awaiting-approval');
  expect(run.text).toMatch(/m2 \(secondary\): up to [34]\d[.\d]* MB back from 2 collections. Its disk .* \d+% full/);
  expect(run.text).toMatch(/No. 1: app.larger[\s\S]*No. 2: app.events[\s\S]*Step m1 down.*needs another approval/);
  expect(run.text).toContain('Writes to events pause for an election');

  await run.approve();
  await run.shows(/Next: Step m1 down/);
  expect(run.text).toMatch(/So far\nm2: .* freed\nm3: .* freed/);
  expect(await shrunk()).toEqual([false, true, true]);
  expect(await primaryName(set)).toBe('m1');

  await (await run.approve()).reaches('succeeded');
  const seen = writer.acknowledged.length;
  await expect.poll(() => writer.acknowledged.length).toBeGreaterThan(seen);
  await writer.stop();
  expect(await primaryName(set)).not.toBe('m1');
  const after = await fileSizes(set.members);
  for (const [index, member] of set.members.entries()) {
    expect(after[index]).toBeLessThan(before[index] / 3);
    await expect.poll(() => writer.missingOn(member.client)).toEqual([]);
    expect(await member.client.db('app').collection('events').countDocuments()).toBe(400);
    const figure = await run.figure(member.name);
    const [larger] = await fileSizes([member], { collection: 'larger' });
    expect(figure.after / (after[index] + larger)).toBeCloseTo(1, 1);
    expect(figure.before).toBeGreaterThan(45 * MB);
  }
  expect((await run.statements()).join()).not.toMatch(/force|dryRun/);
});

test('with nothing to reclaim it ends unchanged, and there is no election', async () => {
  await set.client.db('app').collection('events').insertOne({});
  const term = await termOf(set);
  const run = await (await world.request('compact events')).reaches('unchanged');
  expect(run.text).toContain('Nothing is worth compacting with min-reclaim at 10 MB');
  expect(await termOf(set)).toBe(term);
});

test('rejecting the step-down ends partial, with the space that was freed', async () => {
  const term = await termOf(set);
  const run = await atSecondGate();
  await run.press('reject');
  await run.reaches('partial');
  expect(run.text).toMatch(/Receipt\nm2: [12]\d[.\d]* MB → \d\b[.\d]* MB, .* freed\nm3: /);
  expect(await shrunk()).toEqual([false, true, true]);
  expect(await termOf(set)).toBe(term);
});

test('a primary that changed before the second approval is not stepped down', async () => {
  const run = await atSecondGate();
  await m('m2').admin({ replSetStepUp: 1 });
  await expect.poll(() => primaryName(set)).toBe('m2');
  await (await run.approve()).reaches('partial');
  expect(run.text).toMatch(/Changed: primary of events\nIt was m1 in the plan, and is m2 now/);
  expect(await primaryName(set)).toBe('m2');
});

test('while a member is down or lags, the next one is not started, and the card says why', SLOW, async () => {
  await bloat(set.client, set.members);
  const held = await holdCompact(m('m2'));
  const run = await world.approved('compact events');
  await held.reached();
  writing();
  await failPoint(m('m3'), 'rsSyncApplyStop', 'alwaysOn');
  await run.shows(/app.events \(1 of 1\).*m3 is .* behind the primary/);
  await held.release();
  await run.shows(/✅ Compact m2[\s\S]*waiting: m3 is .* behind the primary/);

  await m('m2').process.kill();
  await run.shows(/waiting: .*m2 is DOWN/);
  await failPoint(m('m3'), 'rsSyncApplyStop', 'off');
  await run.shows(/waiting: m2 is DOWN\n/);
  expect(await fileSizes([m('m3')])).toEqual([expect.toSatisfy((bytes) => bytes > 18 * MB)]);

  await m('m2').launch();
  await run.shows(/Next: Step m1 down/);
  expect(await shrunk()).toEqual([false, true, true]);
});

test('a step-down that fails for a moment is tried again', async () => {
  await bloat(set.client, set.members);
  await failCommand(m('m1'), 'replSetStepDown', 1, { errorCode: 262 });
  const run = await (await world.approved('compact events member=m1')).reaches('succeeded');
  expect(await sent(run, 'replSetStepDown')).toHaveLength(2);
  expect(await shrunk()).toEqual([true, false, false]);
});

test('a step-down that worked while its attempt was replaced is not sent to the successor', async () => {
  await bloat(set.client, set.members);
  const term = await termOf(set);
  const held = await holdStepDown(m('m1'));
  const run = await world.approved('compact events member=m1');
  await held.reached();
  await run.replaceAttempt(held.release);
  await run.reaches('succeeded');
  expect((await run.records('intent')).filter(({ summary }) => summary === 'Step m1 down')).toHaveLength(2);
  expect(await sent(run, 'replSetStepDown')).toHaveLength(1);
  expect(await termOf(set)).toBe(term + 1);
  expect(await shrunk()).toEqual([true, false, false]);
});

test('when nobody takes over, the old primary is let back and nothing is compacted on it', SLOW, async () => {
  const run = await atSecondGate();
  const held = await holdStepDown(m('m1'));
  await run.approve();
  await held.reached();
  for (const name of ['m2', 'm3']) await m(name).admin({ replSetFreeze: 300 });
  await held.release();
  await run.reaches('partial');
  expect(run.text).toContain('No other member took over, so m1 is the primary again');
  expect(await primaryName(set)).toBe('m1');
  expect(await shrunk()).toEqual([false, true, true]);
});

test(
  'a primary with the highest priority stays a secondary until its compact ends, and is then released',
  SLOW,
  async () => {
    await reconfigureSet(set, { m1: { priority: 5 } });
    await bloat(set.client, set.members);
    const held = await holdCompact(m('m1'));
    const run = await world.planned('compact events member=m1');
    expect(run.text).toContain('its priority makes it the primary again');
    await run.approve();
    await held.reached();
    const refusedTakeovers = () => m('m1').process.output.match(/Not starting an election for a priority takeover/g);
    const earlier = refusedTakeovers()?.length ?? 0;
    await expect.poll(() => refusedTakeovers()?.length ?? 0).toBeGreaterThan(earlier);
    expect(await primaryName(set)).not.toBe('m1');

    await held.release();
    await run.reaches('succeeded');
    expect(await shrunk()).toEqual([true, false, false]);
    await expect.poll(() => primaryName(set)).toBe('m1');
  },
);

test('Cancel kills the compact on the server and releases the freeze', async () => {
  await reconfigureSet(set, { m1: { priority: 5 } });
  await bloat(set.client, set.members);
  const held = await holdCompact(m('m1'));
  const run = await world.approved('compact events member=m1');
  await held.reached();
  const successor = await primaryName(set);
  await run.shows(/app.events \(1 of 1\)/);
  await run.press('cancel');
  await expect.poll(() => compactsOn(m('m1'))).toMatchObject([{ killPending: true }]);
  await held.release();
  await run.reaches('cancelled');
  expect(run.text).toMatch(new RegExp(`What stands\\n.*${successor}[\\s\\S]*Undone:[\\s\\S]*Next:`));
  expect(run.text).toMatch(/Step m1 down.*it can be elected again[\s\S]*Compact m1.*stopped/);
  expect(await compactsOn(m('m1'))).toEqual([]);
  expect(await shrunk()).toEqual([false, false, false]);
  await expect.poll(() => primaryName(set)).toBe('m1');
});

test('after an attempt is replaced, the next one watches the compact under way and starts no second', async () => {
  await bloat(set.client, set.members);
  const held = await holdCompact(m('m2'));
  const run = await world.approved('compact events member=m2');
  await held.reached();
  await run.replaceAttempt();
  await run.shows(/app.events, begun before the worker changed/);
  await held.release();
  await run.reaches('succeeded');
  expect(await sent(run, 'compact')).toHaveLength(1);
  expect((await run.figure('m2')).value).toBeGreaterThan(14 * MB);
});

test("someone else's compact is waited for, and Cancel leaves it running", async () => {
  await bloat(set.client, set.members);
  const held = await holdCompact(m('m2'));
  const theirs = m('m2').client.db('app').command({ compact: 'events' });
  await held.reached();
  const run = await world.approved('compact events member=m2');
  await run.shows(/waiting: someone else is compacting app.events on m2/);
  await run.press('cancel');
  await run.reaches('cancelled');
  await held.release();
  expect(await theirs).toMatchObject({ ok: 1 });
});

test('a run can be cancelled while the member in hand is down', SLOW, async () => {
  await bloat(set.client, set.members);
  const held = await holdCompact(m('m2'));
  const run = await world.approved('compact events');
  await held.reached();
  await m('m2').process.kill();
  await run.shows(/waiting: Cannot reach m2/);
  await run.press('cancel');
  await run.reaches('cancelled');

  const refused = await (await world.request('compact events')).reaches('refused');
  expect(refused.text).toContain('without=m2');
  expect(await world.ask('status events')).toMatch(/🟢 m1 \(primary\): writable, MongoDB 8.*\n🔴 m2 \(unknown\)/);
  const rest = await (await world.approved('compact events member=m3 without=m2')).reaches('succeeded');
  expect(rest.text).toMatch(/m3: .* freed/);
});

test('a compact that comes to nothing is tried again', SLOW, async () => {
  await bloat(set.client, set.members);
  writing();
  await failCommand(m('m2'), 'compact', 2, { errorCode: 96 });
  const run = await (await world.approved('compact events member=m2')).reaches('succeeded');
  expect(await sent(run, 'compact')).toHaveLength(3);
  expect(await shrunk()).toEqual([false, true, false]);
});

test(
  'a compact that gives up under cache pressure is tried again, and one that someone kills is not',
  SLOW,
  async () => {
    await bloat(set.client, set.members);
    await failPoint(m('m2'), 'WTCompactRecordStoreEBUSY', { times: 1 });
    const retried = await (await world.approved('compact events member=m2')).reaches('succeeded');
    expect(JSON.stringify(await retried.records('outcome'))).toContain('error 11601');
    // That fail point acts once the work is done, and this one before.
    await failCommand(m('m3'), 'compact', 1, { errorCode: 11601 });

    await failPoint(m('m3'), 'pauseCompactCommandBeforeWTCompact', 'alwaysOn');
    const killed = await world.approved('compact events member=m3');
    await expect.poll(() => compactsOn(m('m3'))).toHaveLength(1);
    await m('m3').admin({ killOp: 1, op: (await compactsOn(m('m3')))[0].opid });
    await failPoint(m('m3'), 'pauseCompactCommandBeforeWTCompact', 'off');
    await killed.shows(/error 11601/);
    expect(await sent(killed, 'compact')).toHaveLength(2);
  },
);

test('a compact that fails on a later member ends the run partial, and names the cause', async () => {
  await bloat(set.client, set.members);
  await failCommand(m('m3'), 'compact', 1, { errorCode: 14031 });
  const run = await (await world.approved('compact events')).reaches('partial');
  expect(run.text).toMatch(/m3 answered: .*error 14031[\s\S]*Receipt\nm2: .* freed/);
  expect(await shrunk()).toEqual([false, true, false]);
});

test('names stay text on the card and in the file, and only what was listed is compacted', async () => {
  const [shouting, formula] = ['<!channel>', '=1+1, "x"'].map((collection) => ({ collection }));
  await bloat(set.client, set.members, shouting);
  await set.client.db('app').createCollection(formula.collection);
  const run = await (await world.request('compact events member=m2 reason="=cmd()"')).reaches('awaiting-approval');
  expect(JSON.stringify(run.card)).not.toContain('<!channel>');
  expect(run.text).toContain('app.<!channel>');
  const rows = parse((await run.lists())[0], { bom: true, columns: true });
  expect(rows[0]).toMatchObject({ member: 'm2', collection: '<!channel>', action: 'compact' });
  expect(rows.map(({ collection }) => collection)).toContain(`'=1+1, "x"`);

  await bloat(set.client, set.members);
  await (await run.approve()).reaches('succeeded');
  expect(await shrunk(shouting)).toEqual([false, true, false]);
  expect(await shrunk()).toEqual([false, false, false]);
});
