import { mysqlAction } from '../engine.js';
import { Hold } from '../proxysql/hold.js';
import type { CutOverArgs } from './args.js';
import { notBegun } from './keep-settling.js';
import { pauseWrites } from './pause.js';
import { settle } from './settle.js';
import { stage } from './stage.js';

/**
 * Moves writes from one member to another, and ends committed or reverted.
 *
 * Only a first attempt may fence. A later one cannot know how much of the allowed pause was spent, so it only
 * settles what it finds.
 */
export const cutOver = mysqlAction('cut-over', (args: CutOverArgs, context) => {
  const hold = new Hold(args, context);
  return hold.around(async () => {
    if (context.resumed)
      return settle(args, context, {
        promotion: 'unknown',
        cause: 'The cut-over was interrupted before the promotion.',
      });
    const staged = await stage(args, hold, context).catch(notBegun(args));
    try {
      return await settle(args, context, await pauseWrites(args, staged, context));
    } finally {
      staged.watchdog.close();
    }
  });
});
