import { count, formatDuration } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { SWITCHOVER, switchoverTitle } from '../../kit/switchover.js';
import { type Lines, linesIn } from '../../kit/words.js';
import { mysql } from '../lib/engine.js';
import { promotionOf, switchoverSteps } from '../lib/switchover/steps.js';
import { type Switchover, surveySwitchover, switchoverProbe } from '../lib/switchover/survey.js';

export const switchover = defineRunbook({
  ...SWITCHOVER,
  engine: mysql,
  survey: surveySwitchover,
  probes: [switchoverProbe],

  title: ({ to }, { name }, found) => switchoverTitle(name, found?.candidate.name ?? to),
  describe(found, { without, 'max-pause': maxPauseMs }, cluster) {
    const [from, to, pause] = [found.primary.name, found.candidate.name, formatDuration(maxPauseMs)];
    return {
      effects: [
        describeRoles(found),
        without.map((name) => `${name}: left out, and not repointed`),
        promotionOf(found, maxPauseMs).notes,
      ],
      confirm: `Writes to ${cluster.name} pause for up to ${pause}. Then ${to} is the primary, and ${from} is read-only.`,
      risk: `Writes fail for a moment: at most ${pause}, unless a server or the worker dies just then. Applications must then reconnect to ${to}.`,
      reversal: `Until ${to} is promoted, any failure gives writes back to ${from}. After that, going back takes another switchover.`,
    };
  },

  steps: (found, params, cluster) => switchoverSteps(found, params['max-pause'], cluster),
});

function describeRoles({ primary, candidate, others, events }: Switchover): Lines {
  const duties = [primary.semiSync.source && 'semi-sync', events.length > 0 && count(events.length, 'scheduled event')];
  const takesOver = linesIn(duties).join(' and ');
  return [
    `${candidate.name}: replica → primary${takesOver && `, takes over ${takesOver}`}`,
    `${primary.name}: primary → read-only replica of ${candidate.name}`,
    others.map(({ name, channels: [channel] }) => {
      const delay = channel?.delaySeconds ? `, still delayed by ${formatDuration(channel.delaySeconds * 1000)}` : '';
      return `${name}: follows ${candidate.name}${delay}`;
    }),
  ];
}
