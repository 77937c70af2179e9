import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { readOddities } from '../../../adapters/mysql/databases.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { readEncrypted } from '../../../adapters/mysql/tablespaces.js';
import { defineBackup } from '../../kit/backups/define-backup.js';
import { type Source, type SourceArgs, warnOfLag } from '../../kit/backups/take.js';
import { anyFailed, must, probed, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { some } from '../../kit/words.js';
import { warnOfEncrypted } from '../lib/backups/checks.js';
import { checkDataAccount, TO_DUMP, withDataReaders } from '../lib/data-account.js';
import { mysql } from '../lib/engine.js';
import { checkMember, checkPrimary, describeThreads, isRunning } from '../lib/set/checks.js';
import { readSet } from '../lib/set/read.js';
import type { Replica } from '../lib/set/set.js';
import { explainUnreadable } from '../lib/set/unreadable.js';
import { checkCloneable, takeClone } from './clone.js';
import { endDump, takeDump } from './dump.js';
import { FLUSH_LIMIT_SECONDS } from './standstill.js';

export const mysqlBackup = defineBackup(mysql, { survey, describeRisk, takeDump, takeClone, endDump });

function describeRisk(member: string, pausesApplier?: boolean): string {
  const start = pausesApplier
    ? 'its SQL thread pauses for a moment at the start'
    : `it is locked for a moment at the start. A query that holds that up for ${FLUSH_LIMIT_SECONDS} s is killed`;
  return `${member} takes the load of reading everything, and ${start}. A change of schema waits there until the end, with all that is replicated after it.`;
}

function whyUnfit({ channels: [channel], errant }: Replica): string | undefined {
  if (!channel) return 'it has no replication channel';
  if (!isRunning(channel)) return describeThreads(channel);
  return errant?.isEmpty ? undefined : 'it has errant transactions';
}

const lagOf = ({ channels: [channel] }: Snapshot): number =>
  Math.max(channel?.lagSeconds ?? 0, channel?.delaySeconds ?? 0) * 1000;

/** A set that is in trouble needs its backup all the more, so only the chosen member has to be well. */
async function survey({ member: asked, method }: SourceArgs, readers: Readers): Promise<Source> {
  const { cluster } = readers;
  const set = await readSet(readers, { privileges: ['BACKUP_ADMIN'] });
  const { primary, replicas, members, unreadable } = set;
  const checks = [
    ...unreadable.map((other): Check => {
      const check = explainUnreadable(other, false);
      return primary && other.name !== asked ? { ...check, status: 'warn' } : check;
    }),
    ...checkPrimary(set),
  ];
  if (!primary || anyFailed(checks)) return { checks, facts: {} };

  const fit = replicas.filter((replica) => !whyUnfit(replica)).sort((a, b) => lagOf(a) - lagOf(b));
  const alone = replicas.length + unreadable.length === 0;
  const named = (name?: string): Snapshot | undefined => fit.find((replica) => replica.name === name);
  const usual = named(cluster.backups?.member) ?? fit[0] ?? (alone ? primary : undefined);
  const chosen = asked === primary.name ? primary : asked ? named(asked) : usual;
  const unfit = replicas
    .filter(({ name }) => name === (asked ?? name))
    .map((each) => `${each.name}: ${whyUnfit(each)}`);
  checks.push(
    must('A member is fit to be backed up', asked, chosen !== undefined, {
      problem: 'No member is fit to be backed up',
      expected: 'a replica that follows the primary',
      seen: unfit.join('; ') || 'none that is in the set',
      remedy: `Repair it, or take the backup from the primary with member=${primary.name}.`,
    }),
  );
  if (!chosen) return { checks, facts: {} };

  const { name, uuid, writable } = chosen;
  checks.push(
    ...checkMember(chosen, members),
    should('It is a replica', name, !writable, {
      problem: 'The backup would load the primary',
      expected: 'a replica',
      seen: 'the primary',
      remedy:
        method === 'dump'
          ? 'Writes pause for a moment at the start, and changes of schema wait until the end.'
          : 'Applications will be slower.',
    }),
    warnOfLag(name, lagOf(chosen), cluster.maxLagMs),
  );
  if (method === 'clone') checks.push(...(await probed('Can be cloned', name, () => checkCloneable(chosen, readers))));
  if (method === 'dump') {
    checks.push(...(await checkDataAccount(cluster, name, TO_DUMP)));
    if (!anyFailed(checks)) checks.push(...(await checkEngines(name, cluster)));
    checks.push(warnOfEncrypted(await readEncrypted(await readers.of(name)), name));
  }
  return {
    checks,
    member: name,
    isPrimary: writable,
    pausesApplier: !writable && chosen.privileges.has('REPLICATION_SLAVE_ADMIN'),
    facts: { [`${name}: server UUID`]: uuid, [`${name}: role`]: writable ? 'primary' : 'replica' },
  };
}

const checkEngines = (member: string, cluster: MysqlCluster): Promise<Check[]> =>
  probed('Every table is InnoDB', member, async () => {
    const { otherEngines } = await withDataReaders(cluster, async (readers) => readOddities(await readers.of(member)));
    return [
      should('Every table is InnoDB', member, otherEngines.length === 0, {
        problem: 'Some tables are not InnoDB',
        expected: 'only tables that a snapshot covers',
        seen: some(otherEngines),
        remedy: 'They are dumped too, but one that is written to meanwhile will not match the rest, nor its checksum.',
      }),
    ];
  });
