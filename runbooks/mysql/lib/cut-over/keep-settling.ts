import { setTimeout as sleep } from 'node:timers/promises';
import { Superseded, sentenceOf } from '../../../../adapters/errors.js';
import { Reverted, Unsettled } from '../../../kit/action.js';
import type { MysqlContext } from '../engine.js';
import { type CutOverArgs, NeedsPerson } from './args.js';

const ASK_FOR_HELP_AFTER_MS = 8000;
const RETRY_PAUSE_MS = 250;

export type Pair = Pick<CutOverArgs, 'from' | 'to'>;

/** Tries for as long as it takes, but tells people once that is more than a moment. */
export async function keepSettling<Result>(
  args: Pair,
  context: MysqlContext,
  attempt: () => Promise<Result>,
): Promise<Result> {
  const askAt = Date.now() + ASK_FOR_HELP_AFTER_MS;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof Reverted || error instanceof NeedsPerson || error instanceof Superseded) throw error;
      if (!context.patient && Date.now() > askAt) {
        throw new Unsettled(
          `Writes may be stopped: the cut-over from ${args.from} to ${args.to} is not settled. ${sentenceOf(error)} ` +
            'dbabot keeps trying, and goes on by itself once the servers answer.',
        );
      }
      context.progress({ text: `settling the cut-over. ${sentenceOf(error)}`, waiting: true });
      await sleep(RETRY_PAUSE_MS, undefined, { signal: context.signal });
    }
  }
}

/** For a failure while writes still flow. */
export const notBegun =
  ({ from }: Pair) =>
  (error: unknown): never => {
    if (error instanceof Superseded) throw error;
    throw new Reverted(`${sentenceOf(error)} Writes were not paused, and ${from} is still the primary.`);
  };
