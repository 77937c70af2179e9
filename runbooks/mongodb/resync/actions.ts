import { setTimeout as sleep } from 'node:timers/promises';
import { Superseded, sentenceOf } from '../../../adapters/errors.js';
import { readInitialSync, readSetView } from '../../../adapters/mongodb/replica-set.js';
import { readDataBytes } from '../../../adapters/mongodb/storage.js';
import { formatDuration, formatSize } from '../../../adapters/units.js';
import { Reverted } from '../../kit/action.js';
import { invokeHook } from '../../kit/hooks.js';
import { mongoAction } from '../lib/engine.js';
import { nameOfSeat, troublesOf } from '../lib/health.js';
import type { OutageArgs } from '../lib/stop-start.js';
import { isStopped, requireDispensable, viewOfOthers } from '../lib/stop-start.js';

const POLL_MS = 500;

export const wipeMember = mongoAction('wipe-member', async (args: OutageArgs, context) => {
  const { member } = args;
  try {
    await requireDispensable(args, context);
    if (!(await isStopped(args, context))) throw new Error(`Something has started ${member} again.`);
  } catch (error) {
    if (context.resumed || error instanceof Superseded) throw error;
    throw new Reverted(`${sentenceOf(error)} It was not wiped.`);
  }
  return invokeHook({ hook: 'wipe', member }, context);
});

export const awaitSync = mongoAction('await-sync', async (args: OutageArgs, context) => {
  const { member, roster } = args;
  const connection = context.connections.of(member);
  const began = Date.now();
  for (; ; await sleep(POLL_MS, undefined, { signal: context.signal })) {
    // Until it has copied the accounts, it lets nobody in.
    const sync = await readInitialSync(connection).catch(() => undefined);
    if (sync?.state === 'SECONDARY') {
      if (!sync.completed)
        throw new Error(`${member} came back without an initial sync, so the wipe hook did not empty its data folder.`);
      const view = await readSetView(connection);
      const troubles = troublesOf(view, roster, context.cluster.maxLagMs).filter((text) =>
        text.startsWith(`${member} `),
      );
      if (view.primary && troubles.length === 0) break;
      context.progress({ text: troubles.join('; ') || `${roster.label} has no primary`, waiting: true });
    } else if (sync?.state === 'PRIMARY') {
      break;
    } else if (sync?.total) {
      context.progress({
        text: `copied ${formatSize(sync.copied)} of ${formatSize(sync.total)}`,
        fraction: sync.copied / sync.total,
      });
    } else {
      const seat = (await viewOfOthers(args, context)).seats.find(
        (candidate) => nameOfSeat(candidate, roster) === member,
      );
      context.progress({ text: `${member} is ${seat?.state}`, waiting: true });
    }
  }
  const text = `a secondary again, with ${formatSize(await readDataBytes(connection))} on disk, after ${formatDuration(Date.now() - began)}`;
  return { summary: `${member} is ${text}.`, figures: [{ label: member, text }] };
});
