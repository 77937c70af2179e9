import { formatDuration } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { harmless, RESTORES_SERVICE } from '../../kit/steps.js';
import { SWITCHOVER, switchoverTitle } from '../../kit/switchover.js';
import { mongodb } from '../lib/engine.js';
import { release } from '../lib/step-down.js';
import { awaitReady, handOver } from './action.js';
import { survey } from './survey.js';

export const mongodbSwitchover = defineRunbook({
  ...SWITCHOVER,
  engine: mongodb,
  survey,
  title: ({ to }, { name }, found) => switchoverTitle(found?.roster.label ?? name, found?.to ?? to),
  describe({ from, to, rivals, roster }, { without, 'max-pause': maxPauseMs }) {
    const pause = formatDuration(maxPauseMs);
    return {
      effects: [
        `${to}: secondary → primary`,
        `${from}: primary → secondary`,
        rivals.map((name) => `${name}: cannot be elected meanwhile`),
        without.map((name) => `${name}: left out`),
      ],
      confirm: `Writes to ${roster.label} pause for up to ${pause}. Then ${to} is the primary.`,
      risk: `Writes wait or fail for a moment: about ${pause} at most, unless a server or the worker dies just then. Drivers find ${to} by themselves.`,
      reversal: `If ${to} is not elected in time, ${from} stands again. After that, going back takes another switchover.`,
    };
  },
  steps: (found, { 'max-pause': maxPauseMs }) => [
    harmless(awaitReady.call(`Let ${found.to} catch up`, [], found), { keepsGoing: true }),
    {
      ...handOver.call(
        `Step ${found.from} down and have ${found.to} elected`,
        [found.from, found.to, ...found.rivals],
        { ...found, maxPauseMs },
      ),
      ...RESTORES_SERVICE,
      ifStuck: 'Otherwise the set elects a primary by itself, once the freezes have run out.',
      undo: 'point-of-no-return',
      promotes: [],
    },
  ],
  cleanUps: ({ from, rivals }) =>
    [from, ...rivals].map((member) => harmless(release.call(`Let ${member} be elected again`, [member], { member }))),
  actions: [awaitReady, handOver],
});
