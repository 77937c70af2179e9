import { replayOplog } from '../../../adapters/mongodb/dump.js';
import { hasEntry, lastEntryBefore } from '../../../adapters/mongodb/oplog.js';
import { formatTime } from '../../../adapters/units.js';
import { Refused } from '../../kit/action.js';
import { openSource } from '../../kit/backups/restore-actions.js';
import { mongoAction } from '../lib/engine.js';
import { rebuildFrom } from '../lib/on-scratch.js';

interface RebuildArgs {
  db: string;
  backup: string;
  until: number;
  /** Whose oplog is read. */
  source: string;
}

export const rebuild = mongoAction('rebuild-database', async (args: RebuildArgs, context) => {
  const { db, backup, until, source } = args;
  const [{ cluster }, { manifest }, member] = [
    context,
    await openSource(backup, context),
    context.connections.of(source),
  ];
  const last = await lastEntryBefore(member, until);
  await rebuildFrom(args, context, async (scratch) => {
    context.progress({ text: 'replaying the oplog' });
    if (last)
      await replayOplog({ cluster, member: source }, { after: manifest.position, through: last.position }, scratch);
    // The oplog may have moved on while the backup was loaded.
    if (!last || !(await hasEntry(member, manifest.position)))
      throw new Refused(`There is a gap: the oplog of ${source} no longer reaches back to backup ${backup}.`);
  });
  const text = last ? `${last.position}, of ${formatTime(last.at, { milliseconds: true })}` : 'none';
  return {
    summary: `${db} is rebuilt, and the scratch server is gone.`,
    figures: [{ label: 'Last entry applied', text }],
  };
});
