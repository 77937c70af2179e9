import { formatDuration } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { SWITCHOVER, switchoverTitle } from '../../kit/switchover.js';
import { mysql } from '../lib/engine.js';
import { switchoverSteps } from '../lib/switchover/steps.js';
import { stragglersParam, surveySwitchover, switchoverProbe } from '../lib/switchover/survey.js';

export const switchover = defineRunbook({
  ...SWITCHOVER,
  engine: mysql,
  onGalera: true,
  params: { ...SWITCHOVER.params, stragglers: stragglersParam },
  survey: surveySwitchover,
  probes: [switchoverProbe],

  title: ({ to }, { name }, found) => switchoverTitle(name, found?.candidate.name ?? to),
  describe({ primary, candidate, effects, notes, forecast, demotedTo, pause }, { without }, cluster) {
    const [from, to, limit] = [primary.name, candidate.name, formatDuration(pause.maxPauseMs)];
    const cutOff = pause.stragglers === 'fail' ? ` Sessions that stay pinned to ${from} are cut off.` : '';
    return {
      effects: [effects, without.map((name) => `${name}: left out, and not repointed`), notes, forecast],
      confirm: `Writes to ${cluster.name} pause for up to ${limit}. Then ${to} is the primary, and ${from} is ${demotedTo}.${cutOff}`,
      risk: pause.proxies
        ? `Writes through ProxySQL wait: at most ${limit}, unless a server or the worker dies just then.${cutOff} Clients that bypass it must reconnect to ${to}.`
        : `Writes fail for a moment: at most ${limit}, unless a server or the worker dies just then. Applications must then reconnect to ${to}.`,
      reversal: `Until ${to} is promoted, any failure gives writes back to ${from}. After that, going back takes another switchover.`,
    };
  },

  steps: (found, _, cluster) => switchoverSteps(found, cluster),
});
