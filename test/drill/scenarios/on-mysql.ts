/** What holds after any run on MySQL, under an application that writes through the endpoint. */

import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { expectNoLoss, expectPrimary, resetSet } from '../../support/mysql.js';

export const WRITE_EVERY_MS = 25;

/**
 * A member was writable from the answer of one reading to the start of the next if both say so, even if it hung between
 * them. Whoever else was read as writable inside such a time was so together with it.
 */
export function watchWriters(members) {
  const readings = new Map(members.map(({ name }) => [name, []]));
  let watching = true;
  const loops = members.map(async (member) => {
    for (; watching; await sleep(WRITE_EVERY_MS)) {
      const began = performance.now();
      const writable = (await member.value('@@read_only').catch(() => 1)) === 0;
      readings.get(member.name).push({ began, ended: performance.now(), writable });
    }
  });
  const spansOf = (name) =>
    readings.get(name).reduce((spans, { began, ended, writable }, index, all) => {
      if (writable && all[index - 1]?.writable) spans.at(-1).to = began;
      else if (writable) spans.push({ from: ended, to: began });
      return spans;
    }, []);
  const meets = (one, other) =>
    spansOf(one).some(({ from, to }) =>
      readings.get(other).some((it) => it.writable && it.began >= from && it.ended <= to),
    );
  const names = [...readings.keys()];
  return {
    overlaps: () =>
      names.flatMap((one) =>
        names.filter((other) => other !== one && meets(one, other)).map((other) => `${one} and ${other}`),
      ),
    async stop() {
      watching = false;
      await Promise.all(loops);
    },
  };
}

/**
 * `prepare` readies the servers, and returns the scenario's own check. `upset` comes once the application writes. `repair`
 * comes after the run, and does what a DBA would about a run that did not succeed. `rogues` may be writable.
 */
export const onMysql = ({ prepare, upset, repair, rogues = [], outcome = () => ({}), ...scenario }) => ({
  ...scenario,
  async begin(world) {
    const { set, hosts } = world;
    await resetSet(set);
    const checkOwn = await prepare?.(world);
    const writer = await world.writer(set.accounts.app, { members: [hosts.asMember] }, WRITE_EVERY_MS);
    const writers = watchWriters(set.members.filter(({ name }) => !rogues.includes(name)));
    world.writers.push(writers);
    await upset?.(world, writer);

    return async (state, card) => {
      await repair?.(world, state);
      const { primary: name = 'db1', out = [], drained = [] } = await outcome(state, card, world);
      const primary = set.member(name);
      expect(hosts.routedTo, 'where the endpoint leads').toBe(name);
      await expectNoLoss(writer, primary, 'endpoint');
      expect(writers.overlaps(), 'members that were writable together').toEqual([]);
      const inSet = set.members.filter((member) => !out.includes(member.name));
      await expectPrimary(Object.assign(Object.create(set), { members: inSet }), name);
      for (const member of inSet) {
        expect(await writer.missingOn(member), `acknowledged writes that ${member.name} lacks`).toEqual([]);
        expect(await member.value('@@gtid_executed')).toBe(await primary.value('@@gtid_executed'));
      }
      expectDrained(hosts, drained, card);
      await checkOwn?.(state, card);
      return { pauseMs: upset ? undefined : writer.longestGapMs() };
    };
  },
});

/** No other member is left without traffic, unless the card says so. */
export function expectDrained(hosts, drained, { text }) {
  if (!/stays? drained|restore hook has not run/.test(text))
    expect([...hosts.drained], 'drained members').toEqual(drained);
}

/** Asks for the same again, with nothing in its way. */
export const askAgain = (command) => async (world, state) => {
  if (state === 'succeeded') return;
  const run = await world.request(command);
  await run.shows(/Awaiting approval|Unchanged/);
  if (run.state !== 'unchanged') await (await run.approve()).reaches('succeeded');
};
