import { readUuid } from '../../../../../adapters/mysql/connection.js';
import { readChannels } from '../../../../../adapters/mysql/replication.js';
import { primaryIn, readShellMetadata } from '../../../../../adapters/mysql/shell-metadata.js';
import { ensureFenced, readWriteMode } from '../../../../../adapters/mysql/write-mode.js';
import { Reverted } from '../../../../kit/action.js';
import { confirmSafe, dropSemiSync, openSuccessor, type PromoteArgs } from '../../actions/failover.js';
import { mysqlAction } from '../../engine.js';
import { awaitEarlierShell, runShell } from './run.js';

export const shellPromote = mysqlAction(
  'shell-promote',
  async (args: PromoteArgs & { address: string; leavesSomeOut: boolean }, context) => {
    await awaitEarlierShell(args.to, context);
    const [successor] = await context.lock(args.to);
    const recorded = async (): Promise<boolean> =>
      primaryIn(await readShellMetadata(successor))?.uuid === (await readUuid(successor));
    if (await recorded()) return openSuccessor(successor, args, context);

    // Shell opens the successor before it records that, so an earlier one may have got halfway.
    if (context.resumed) await ensureFenced(successor);
    await confirmSafe(args, context);
    await dropSemiSync(successor);
    const options = args.leavesSomeOut ? ['--invalidateErrorInstances=true'] : [];
    const ending = await runShell(args.to, ['rs', 'force-primary-instance', args.address, ...options], context);
    if (await recorded()) return openSuccessor(successor, args, context);
    const untouched = !(await readWriteMode(successor)).writable && (await readChannels(successor)).length > 0;
    throw new (untouched && !context.resumed ? Reverted : Error)(
      `MySQL Shell's metadata does not name ${args.to} as the primary. ${ending}`,
    );
  },
);
