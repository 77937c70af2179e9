/** A team's own runbooks, one in YAML and one in TypeScript. */

import { expect } from 'vitest';
import { createCarts, notifiedOf } from '../../support/own-runbooks.js';
import { oneOfEachPlace } from '../points.js';
import { onMysql } from './on-mysql.js';

const pick = (points) => [
  ...new Set([
    ...oneOfEachPlace(points),
    ...points.filter(({ place, statement }) => /step/.test(place) && statement === 'EXECUTE'),
  ]),
];

/** Whoever sees a run through presses Retry without looking, so each press may add a run of the step. */
const mostRuns = ({ text }) => 1 + (text.match(/Retried by/g)?.length ?? 0);

const inYaml = onMysql({
  name: 'expire-carts',
  command: 'expire-carts orders',
  pick,
  async prepare({ set, lab }) {
    await createCarts(set.member('db1'));
    return async (state, card) => {
      const left = await set.member('db1').value('(SELECT COUNT(*) FROM shop.carts)');
      const notified = notifiedOf(lab.subfolder('runbooks'), card.id).length;
      if (state !== 'succeeded') return expect([left, notified]).toEqual([2510, 0]);
      expect(left).toBe(10);
      expect(notified).toBeGreaterThan(0);
      expect(notified).toBeLessThanOrEqual(mostRuns(card));
    };
  },
});

const inTypescript = onMysql({
  name: 'credit-carts',
  command: 'credit-carts orders amount=1',
  pick,
  async prepare({ set }) {
    await createCarts(set.member('db1'));
    return async (state, card) => {
      const credits = await set.member('db1').sql('SELECT DISTINCT credit FROM shop.carts');
      expect(credits).toHaveLength(1);
      const least = Number(state === 'succeeded');
      expect(credits[0].credit).toBeGreaterThanOrEqual(least);
      expect(credits[0].credit).toBeLessThanOrEqual(least + mostRuns(card) - 1);
    };
  },
});

export const OWN_SCENARIOS = [inYaml, inTypescript];
