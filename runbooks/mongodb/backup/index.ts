import { ArchiveWatcher } from '../../../adapters/mongodb/archive.js';
import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { dump } from '../../../adapters/mongodb/dump.js';
import { readSetView } from '../../../adapters/mongodb/replica-set.js';
import { INTERNAL_DATABASES, readDatabaseSizes } from '../../../adapters/mongodb/storage.js';
import { watched } from '../../../adapters/streams.js';
import type { Check } from '../../../workflows/contract.js';
import { checkTools } from '../../backup/survey.js';
import {
  logProgram,
  type Source,
  type SourceArgs,
  takeBackup,
  warnOfLag,
  withDumpProgress,
} from '../../backup/take.js';
import { anyFailed, must, should } from '../../checks.js';
import { checkDataAccount, checkUnsharded, TO_DUMP } from '../data-account.js';
import { mongoAction } from '../define.js';
import { checkReading, type DataMember, readSet, setLabels } from '../topology.js';

export const describeRisk = (member: string): string =>
  `${member} takes the load of reading everything, which pushes its working set out of the cache. If a collection is renamed meanwhile, the backup fails.`;

const lagOf = ({ view: { self } }: DataMember): number => Math.max(self.lagMs ?? 0, self.delayMs);

/** A set that is in trouble needs its backup all the more, so only the chosen member has to be well. */
export async function survey({ member: asked, method }: SourceArgs, cluster: MongoCluster): Promise<Source> {
  if (method === 'dump' && anyFailed([checkUnsharded(cluster)]))
    return { checks: [checkUnsharded(cluster)], facts: {} };
  const label = cluster.members.find(({ name }) => name === asked)?.shard ?? (setLabels(cluster)[0] as string);
  const { readings, members, view } = await MongoConnections.read(cluster, (readers) => readSet(readers, label));
  const checks = readings
    .flatMap((reading) => checkReading(reading, label, view))
    .map(
      (check): Check =>
        check.title === 'Answers' && check.member !== asked ? { ...check, status: 'warn', remedy: '' } : check,
    );
  const inState = (state: string): DataMember[] => members.filter((member) => member.view.self.state === state);
  const [secondaries, primaries] = [inState('SECONDARY').sort((a, b) => lagOf(a) - lagOf(b)), inState('PRIMARY')];
  const alone = view?.seats.filter(({ arbiter }) => !arbiter).length === 1;
  const usual =
    secondaries.find(({ name }) => name === cluster.backups?.member) ??
    secondaries[0] ??
    (alone ? primaries[0] : undefined);
  const chosen = asked ? [...secondaries, ...primaries].find(({ name }) => name === asked) : usual;
  checks.push(
    must('A member is fit to be backed up', asked, chosen !== undefined, {
      expected: 'a secondary',
      seen: members.map(({ name, view: own }) => `${name} is ${own.self.state}`).join(', ') || 'none answers',
      remedy: 'Repair one, or name the primary with member=.',
    }),
  );
  if (!chosen) return { checks, facts: {} };

  const { name, host } = chosen;
  const isPrimary = primaries.includes(chosen);
  checks.push(
    should('It is a secondary', name, !isPrimary, {
      expected: 'a secondary',
      seen: 'the primary',
      remedy: 'Applications will be slower.',
    }),
    warnOfLag(name, lagOf(chosen), cluster.maxLagMs),
  );
  if (method === 'dump')
    checks.push(...(await checkTools(cluster, ['mongodump'])), ...(await checkDataAccount(cluster, name, TO_DUMP)));
  const facts = {
    [`Server ${name}`]: `${host} in ${chosen.view.id}`,
    [`${name}: role`]: isPrimary ? 'primary' : 'secondary',
  };
  return { checks, facts, member: name, isPrimary };
}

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
    const data = await catalogue.write(context.run, 'dump.archive', withDumpProgress(source, context), 2 * expected);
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
