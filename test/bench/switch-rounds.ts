/** Lets several ways of switching the primary take turns on one set, under one writer. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Writer } from '../../infra/lab/writer.js';
import { pollUntil } from '../../runbooks/kit/wait.js';

const WARM_UP_ROUNDS = 2;
/** Lets the last round's repointing and card updates die down, so that they count against nobody. */
const QUIET_MS = 1200;
/** A busy server has gaps of its own, so a contender that is watched for longer would look worse for that alone. */
const WATCHED_EITHER_SIDE_MS = 1000;

/** The fastest way by hand, with no checks, on connections that are already open. */
export const bareSql = (set) => async (from, to) => async () => {
  const catchUp = async () => to.sql('SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 5)', [await from.value('@@gtid_executed')]);
  await catchUp();
  await from.sql('SET PERSIST super_read_only = ON, read_only = ON');
  await catchUp();
  await to.sql('STOP REPLICA');
  await to.sql('RESET REPLICA ALL');
  await to.sql('SET PERSIST super_read_only = OFF, read_only = OFF');
  for (const member of set.members.filter((candidate) => candidate !== to)) {
    await member.sql('STOP REPLICA');
    await set.attach(member, to);
  }
};

/** Each time from command to plan card is added to `plans`. */
export const throughSlack =
  (stage, plans = []) =>
  async (_, to) => {
    const { card, ms } = await stage.request(`switchover orders to=${to.name}`);
    plans.push(ms);
    return () => stage.approve(card);
  };

/**
 * A contender prepares a switch, and returns the function that makes it. `load` starts other writes on the primary,
 * and returns the function that ends them. For each contender there is, by round: the longest gap between writes around
 * the switch, and during it alone, the gap at the change of primary, and the time for the whole switch.
 */
export async function takeTurns(set, contenders, { rounds, load }) {
  const writer = await Writer.start(set.members, set.accounts.app, 2);
  const figures = Object.fromEntries(
    Object.keys(contenders).map((name) => [name, { longest: [], during: [], change: [], whole: [] }]),
  );
  let turn = (await Promise.all(set.members.map((member) => member.value('@@read_only')))).indexOf(0);
  const primary = () => set.members[turn % set.members.length];

  for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
    for (const [name, prepare] of Object.entries(contenders)) {
      const from = primary();
      turn += 1;
      const to = primary();
      const act = await prepare(from, to);
      const endLoad = await load?.(from);
      await sleep(QUIET_MS);
      const since = performance.now();
      await act();
      const whole = performance.now() - since;
      if (!(await pollUntil(async () => writer.acknowledged.at(-1).member === to.name, 10_000)))
        throw new Error(`No write reached ${to.name} after the switch by ${name}.`);
      const last = writer.acknowledged.findLastIndex(({ member }) => member === from.name);
      const changedAt = writer.acknowledged[last].at;
      const during = writer.longestGapMs(since);
      await sleep(Math.max(0, changedAt + WATCHED_EITHER_SIDE_MS - performance.now()));
      if (round >= 0) {
        figures[name].during.push(during);
        figures[name].longest.push(writer.longestGapMs(Math.min(since, changedAt - WATCHED_EITHER_SIDE_MS)));
        figures[name].change.push(writer.acknowledged[last + 1].at - changedAt);
        figures[name].whole.push(whole);
      }
      await endLoad?.();
      await set.awaitInStep(to);
    }
  }
  await writer.stop();
  if ((await writer.missingOn(primary())).length > 0) throw new Error('Acknowledged writes were lost.');
  return figures;
}
