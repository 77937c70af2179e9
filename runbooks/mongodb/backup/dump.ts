import { ArchiveWatcher } from '../../../adapters/mongodb/archive.js';
import { dump } from '../../../adapters/mongodb/dump.js';
import { readSetView } from '../../../adapters/mongodb/replica-set.js';
import { INTERNAL_DATABASES, readDatabaseSizes } from '../../../adapters/mongodb/storage.js';
import { watched } from '../../../adapters/streams.js';
import { dumpMeter, logProgram, takeBackup } from '../../kit/backups/take.js';
import { mongoAction } from '../lib/engine.js';

export const takeDump = mongoAction('dump', ({ member }: { member: string }, context) =>
  takeBackup(context, async (catalogue) => {
    const reader = context.connections.of(member);
    const [{ version }, sizes] = [
      await reader.read<{ version: string }>('admin', { buildInfo: 1 }),
      await readDatabaseSizes(reader),
    ];
    const archive = await ArchiveWatcher.create();
    logProgram(context, member, 'mongodump of every database, with the oplog');
    const source = watched(dump({ cluster: context.cluster, member }, 'all, with the oplog', context.signal), (block) =>
      archive.see(block),
    );
    const expected = [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
    // Data on disk is compressed too.
    const data = await catalogue.write(context.run, 'dump.archive', dumpMeter(context)(source), 2 * expected);
    if (!archive.position) throw new Error('mongodump wrote no oplog, so the dump is not consistent.');
    const { state } = (await readSetView(reader)).self;
    if (!['PRIMARY', 'SECONDARY'].includes(state)) throw new Error(`${member} became ${state} during the dump.`);
    const databases = [...archive.collections]
      .filter(([name]) => !INTERNAL_DATABASES.includes(name))
      .map(([name, tables]) => ({ name, tables, bytes: sizes.get(name) ?? 0, changing: archive.wasWritten(name) }));
    const at = new Date((Number.parseInt(archive.position, 10) + 1) * 1000);
    return {
      method: 'dump',
      member,
      version,
      at: new Date(Math.min(at.getTime(), Date.now())).toISOString(),
      position: archive.position,
      databases,
      data,
    };
  }),
);
