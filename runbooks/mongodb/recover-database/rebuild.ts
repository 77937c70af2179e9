import { countOnScratch, replayOplog } from '../../../adapters/mongodb/dump.js';
import { hasEntry, lastEntryBefore } from '../../../adapters/mongodb/oplog.js';
import { count, formatTime } from '../../../adapters/units.js';
import { Refused } from '../../kit/action.js';
import { openSource } from '../../kit/backups/restore-actions.js';
import { some } from '../../kit/words.js';
import { mongoAction } from '../lib/engine.js';
import { rebuildFrom } from '../lib/on-scratch.js';

const COLLECTIONS_SHOWN = 25;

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
  let counts: [string, number][] = [];
  await rebuildFrom(args, context, async (scratch) => {
    context.progress({ text: 'replaying the oplog' });
    if (last)
      await replayOplog({ cluster, member: source }, { after: manifest.position, through: last.position }, scratch);
    // The oplog may have moved on while the backup was loaded.
    if (!last || !(await hasEntry(member, manifest.position)))
      throw new Refused(`There is a gap: the oplog of ${source} no longer reaches back to backup ${backup}.`);
    counts = await countOnScratch(scratch.socket, db);
  });
  const more = counts.splice(COLLECTIONS_SHOWN).map(([name]) => name);
  const text = last ? `${last.position}, of ${formatTime(last.at, { milliseconds: true })}` : 'none';
  return {
    summary: `${db} is rebuilt, and the scratch server is gone.`,
    figures: [
      ...counts.map(([name, value]) => ({
        label: `${db}.${name}`,
        text: `${count(value, 'document')} at that time`,
        value,
      })),
      ...(more.length > 0 ? [{ label: 'Also brought back', text: some(more) }] : []),
      { label: 'Last entry applied', text },
    ],
  };
});
