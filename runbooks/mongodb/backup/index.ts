import type { MongoConnections, MongoReader } from '../../../adapters/mongodb/connection.js';
import { readDataBytes, readOplog } from '../../../adapters/mongodb/storage.js';
import { formatDuration, formatSize } from '../../../adapters/units.js';
import { defineBackup } from '../../kit/backups/define-backup.js';
import { checkTools } from '../../kit/backups/survey.js';
import { type Source, type SourceArgs, warnOfLag } from '../../kit/backups/take.js';
import { anyFailed, must, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { checkDataAccount, checkUnsharded, TO_DUMP } from '../lib/data-account.js';
import { mongodb } from '../lib/engine.js';
import { checkReading, type DataMember, readSet, setLabels } from '../lib/set.js';
import { takeDump } from './dump.js';

export const mongodbBackup = defineBackup(mongodb, {
  survey,
  takeDump,
  describeRisk: (member) =>
    `${member} takes the load of reading everything, which pushes its working set out of the cache. If a collection is renamed meanwhile, the backup fails.`,
});

/** A set that is in trouble needs its backup all the more, so only the chosen member has to be well. */
async function survey({ member: asked, method }: SourceArgs, readers: MongoConnections): Promise<Source> {
  const { cluster } = readers;
  if (method === 'dump' && anyFailed([checkUnsharded(cluster)]))
    return { checks: [checkUnsharded(cluster)], facts: {} };
  const label = cluster.members.find(({ name }) => name === asked)?.shard ?? (setLabels(cluster)[0] as string);
  const { readings, members, view } = await readSet(readers, label);
  const checks = readings
    .flatMap((reading) => checkReading(reading, label, view))
    .map(
      (check): Check =>
        check.title === 'Answers' && check.member !== asked ? { ...check, status: 'warn', remedy: '' } : check,
    );
  const lagOf = ({ view: { self } }: DataMember): number =>
    Math.max(view?.seats.find(({ host }) => host === self.host)?.lagMs ?? 0, self.delayMs);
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
      problem: 'No member is fit to be backed up',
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
      problem: 'The backup would load the primary',
      expected: 'a secondary',
      seen: 'the primary',
      remedy: 'Applications will be slower.',
    }),
    warnOfLag(name, lagOf(chosen), cluster.maxLagMs),
  );
  if (method === 'dump')
    checks.push(...(await checkTools(cluster, ['mongodump'])), ...(await checkDataAccount(cluster, name, TO_DUMP)));
  if (method === 'dump' && !anyFailed(checks)) checks.push(await checkOplogCovers(readers.of(name)));
  const facts = {
    [`Server ${name}`]: `${host} in ${chosen.view.id}`,
    [`${name}: role`]: isPrimary ? 'primary' : 'secondary',
  };
  return { checks, facts, member: name, isPrimary };
}

/** A slow dump, on the data's size on disk. */
const DUMPED_PER_SECOND = 10 * 1024 ** 2;

async function checkOplogCovers(member: MongoReader): Promise<Check> {
  const [oplog, bytes] = [await readOplog(member), await readDataBytes(member)];
  const neededMs = Math.ceil(bytes / DUMPED_PER_SECOND) * 1000;
  return should('The oplog outlasts the dump', member.member, !oplog.full || oplog.windowMs >= neededMs, {
    problem: 'The oplog may roll over during the dump',
    expected: `${formatDuration(neededMs)}, for ${formatSize(bytes)} at ${formatSize(DUMPED_PER_SECOND)} a second`,
    seen: `a window of ${formatDuration(oplog.windowMs)}`,
    remedy: 'If the oplog wraps round meanwhile, the backup fails at its very end. Grow it with replSetResizeOplog.',
  });
}
