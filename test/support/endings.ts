/** Plays the plan of a saved run to other endings, with its recorded outcomes in place of servers. */

import { setImmediate as settled } from 'node:timers/promises';
import { isFinal } from '../../workflows/contract/run.js';
import { showEnded } from '../../workflows/definitions/course.js';
import { PlayedRun } from './played-run.js';

const STOPS = {
  fails: { status: 'failed', outcome: { summary: "[The step's own account of what went wrong.]" } },
  'is cancelled': { status: 'interrupted', outcome: { summary: "[The step's own account of where it stopped.]" } },
};

class Replay extends PlayedRun {
  async call(name) {
    // The constructor of PlayedRun asks before the fields are set.
    await settled();
    if (name === 'preparePlan') return { plan: this.world.saved.plan, planHash: '', seals: {} };
    return name === 'passGate' ? { clearance: 'given' } : undefined;
  }

  async attempt(task) {
    const { saved, stop } = this.world;
    const index = this.view.steps.indexOf(task.view);
    const { outcome } = saved.steps[index] ?? saved.cleanUps[this.view.cleanUps.indexOf(task.view)];
    const stopsHere = task.phase === 'do' && index === stop.step && stop.how in STOPS;
    if (stopsHere && stop.how === 'is cancelled' && this.view.cancellable) await this.press('cancel');
    const isStopped = stopsHere && (stop.how === 'fails' || (this.cancelled && !this.spared && !this.once));
    // What a clean-up reports depends on how far the run came.
    const known = task.phase === 'clean-up' && stop.how ? { summary: '' } : outcome;
    const result = isStopped ? STOPS[stop.how] : { status: 'done', outcome: known };
    showEnded(task, result);
    return result;
  }
}

/** The views at which it waited for a person, and then its last. */
async function replay(saved, stop = {}) {
  const run = new Replay({ saved, stop, signer: { sign: (_, payload) => ({ payload }) } }, saved.request);
  const views = [];
  for (; !isFinal(run.view.state); await settled()) {
    const { state, gate } = run.view;
    if (!['awaiting-approval', 'waiting', 'needs-attention'].includes(state)) continue;
    views.push(structuredClone(run.view));
    if (state === 'waiting') run.decide();
    else if (state === 'needs-attention') await run.press('abandon');
    else await run.press(stop.how === 'is rejected' && gate.step === stop.step ? 'reject' : 'approve');
  }
  return [...views, run.view];
}

/** The cards of a run that goes well, and one for each way to stop at each step. */
export async function endingsOf(saved) {
  const cards = (await replay(saved)).map((view) => ({ cause: 'All goes well', view }));
  for (const [step, { gate }] of saved.plan.steps.entries())
    for (const how of [...(gate ? ['is rejected'] : []), ...Object.keys(STOPS)]) {
      const views = await replay(saved, { step, how });
      const stuck = views.filter(({ state }) => state === 'needs-attention');
      const isFirstStuck = !cards.some(({ view }) => view.state === 'needs-attention');
      for (const view of [...(isFirstStuck ? stuck : []), views.at(-1)])
        cards.push({ cause: `Step ${step + 1} ${how}`, view });
    }
  const rejected = cards.findLast(({ view }) => view.state === 'rejected');
  cards.push({ cause: 'Nobody decides', view: { ...rejected.view, state: 'expired' } });
  return cards;
}
