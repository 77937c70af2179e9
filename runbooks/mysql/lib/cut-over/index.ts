import { Superseded, sentenceOf } from '../../../../adapters/errors.js';
import { Reverted } from '../../../kit/action.js';
import { mysqlAction } from '../engine.js';
import type { CutOverArgs } from './args.js';
import { pauseWrites } from './pause.js';
import { settle } from './settle.js';
import { type Stage, stage } from './stage.js';

/**
 * Moves writes from one member to another, and ends committed or reverted.
 *
 * Only a first attempt may fence. A later one cannot know how much of the allowed pause was spent, so it only
 * settles what it finds.
 */
export const cutOver = mysqlAction('cut-over', async (args: CutOverArgs, context) => {
  if (context.resumed) {
    return settle(args, context, { promotion: 'unknown', cause: 'The cut-over was interrupted before the promotion.' });
  }
  let staged: Stage;
  try {
    staged = await stage(args, context);
  } catch (error) {
    if (error instanceof Superseded) throw error;
    throw new Reverted(`${sentenceOf(error)} Writes were not paused, and ${args.from} is still the primary.`);
  }
  try {
    return await settle(args, context, await pauseWrites(args, staged, context));
  } finally {
    staged.watchdog.close();
  }
});
