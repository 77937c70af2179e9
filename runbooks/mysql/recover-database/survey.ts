import type { Manifest } from '../../../adapters/backups/manifest.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { readSecondsSinceWrite, SYSTEM_DATABASES } from '../../../adapters/mysql/databases.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { MAX_REPLICATION_PASSWORD_BYTES } from '../../../adapters/mysql/replication.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { formatSeconds, formatTime } from '../../../adapters/units.js';
import { chooseBackup, type Wish } from '../../kit/backups/choose.js';
import { checkTools } from '../../kit/backups/survey.js';
import type { Findings } from '../../kit/checks.js';
import { anyFailed, must, should, together } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { didYouMean } from '../../kit/nearest.js';
import type { Check } from '../../kit/plan.js';
import { namesOf, some } from '../../kit/words.js';
import { checkScratch, warnOfUnproven } from '../lib/backups/checks.js';
import { checkDataAccount, TO_READ_LOGS, toolSeries } from '../lib/data-account.js';
import { mysqlProbe } from '../lib/engine.js';
import type { Destination } from '../lib/load/destination.js';
import { type Load, type LoadRequest, planLoad, surveyLoad, warnOfParents } from '../lib/load/restoration.js';
import { closureOf, linksOf } from './chart.js';

export interface SurveyArgs {
  db: string;
  table?: string;
  skip: string;
  until?: number;
  /** As they were asked for, or as the plan chose them. */
  backup?: string;
  source?: string;
}

interface Asked extends Omit<SurveyArgs, 'skip' | 'source'> {
  skip?: string;
  as?: string;
  replace?: boolean;
  compare?: boolean;
  without: string[];
}

export interface Recovery {
  load: Load;
  manifest: Manifest;
  replay: SurveyArgs & { backup: string; source: string };
}

export async function survey(given: Asked, readers: Readers): Promise<Survey<Recovery>> {
  const { db, table, skip = '', until, backup } = given;
  const load = await planLoad([db], given, readers);
  if (!('destination' in load)) return load;
  const { manifest, source, ...history } = await surveyHistory(
    { db, table, skip, until, backup },
    load.destination,
    readers,
  );
  const { checks, facts } = together(load, history);
  if (manifest) checks.push(checkKnown(given, [...namesOf(manifest.databases), ...load.taken]));
  if (anyFailed(checks) || !manifest || !source) return { checks };
  const replay = { db, table, skip, until, backup: manifest.name, source: source.name };
  if (load.displaced && until === undefined) checks.push(await warnOfWrites(given, load, readers));
  return {
    checks: [...checks, warnOfUnproven(manifest), ...warnOfParents(load, manifest)],
    found: { load, manifest, replay },
    recheck: recoveryProbe.expects({ ...replay, ...load.args }, facts),
  };
}

const QUIET_SECONDS = 60;

async function warnOfWrites({ db, table }: Asked, { destination }: Load, readers: Readers): Promise<Check> {
  const seconds = (await readSecondsSinceWrite(await readers.of(destination.primary.name), db, table)) ?? Infinity;
  const name = table ? `${db}.${table}` : db;
  return should(`Writes to ${name} have stopped`, undefined, seconds >= QUIET_SECONDS, {
    problem: `${name} is in use, and if it stays so the swap will be refused`,
    expected: 'no write for a minute',
    seen: `a write ${formatSeconds(Math.min(seconds, QUIET_SECONDS))} ago`,
    remedy: 'Stop the writes before you approve. Or leave replace= out, and copy the rows back.',
  });
}

/** Whoever names the backup too may mean a database that came and went since. */
function checkKnown({ db, backup, replace }: Asked, known: string[]): Check {
  const names = known.filter((name) => !SYSTEM_DATABASES.includes(name));
  return must(
    'The database is known',
    undefined,
    names.includes(db) || (backup !== undefined && !SYSTEM_DATABASES.includes(db)),
    {
      problem: 'The database is unknown',
      expected: 'one of yours that is in the backup or on the primary',
      seen: `not ${db}`,
      remedy: `For one that was created and dropped since a backup, name that backup with backup=.${replace ? '' : didYouMean(db, names)}`,
    },
  );
}

/** A GTID set can be very long. */
const brief = (set: GtidSet): string => some(String(set).split(','), 3).slice(0, 400);

function wishOf({ skip, until }: SurveyArgs): Wish {
  const skipped = GtidSet.parse(skip);
  return {
    what: `that dbabot took itself, from before ${[skip && 'the transactions to skip', until && formatTime(until)].filter(Boolean).join(' and ')}`,
    suits: ({ method, position, at }) =>
      method !== 'hook' &&
      skipped.minus(GtidSet.parse(position)).contains(skipped) &&
      Date.parse(at) <= (until ?? Number.POSITIVE_INFINITY),
  };
}

async function surveyHistory(
  args: SurveyArgs,
  { primary, members, paced }: Destination,
  readers: Readers,
): Promise<Findings & { manifest?: Manifest; source?: Snapshot }> {
  const { cluster } = readers;
  const wish = wishOf(args);
  const { manifest, checks, facts } = await chooseBackup(cluster, args.backup, wish);
  if (!manifest) return { checks, facts };
  checks.push(
    must('The backup is early enough', undefined, wish.suits(manifest), {
      problem: 'The backup is too recent',
      expected: `a backup ${wish.what}`,
      seen: `${manifest.name}, ${manifest.method === 'hook' ? 'by the backup hook' : `of ${formatTime(manifest.at)}`}`,
      remedy: 'Name another, or leave backup= out.',
    }),
  );
  if (anyFailed(checks)) return { checks, facts };

  const position = GtidSet.parse(manifest.position);
  const candidates = [primary, ...members.filter(({ name }) => paced.replicas.includes(name))].filter(
    ({ name }) => name === (args.source ?? name),
  );
  const source = candidates.find(({ purged }) => position.contains(purged)) ?? candidates[0] ?? primary;
  const needed = closureOf(args.db, linksOf(manifest.databases));
  checks.push(
    ...checkLogs(source, position, GtidSet.parse(args.skip)),
    ...(await checkTools(cluster, ['mysqlbinlog'], toolSeries(source.version))),
    ...(await checkDataAccount(cluster, source.name, TO_READ_LOGS)),
    must(
      'The scratch server can log in',
      undefined,
      Buffer.byteLength(cluster.data.password.reveal()) <= MAX_REPLICATION_PASSWORD_BYTES,
      {
        problem: 'The scratch server could not log in',
        expected: `a password of at most ${MAX_REPLICATION_PASSWORD_BYTES} bytes for the data account, as replication takes`,
        seen: 'a longer one',
        remedy: 'Shorten it.',
      },
    ),
    // What one table needs is known only once the logs have been read.
    ...(await checkScratch(manifest, args.table && manifest.contents ? [] : needed, source, readers)),
  );
  return { checks, facts, manifest, source };
}

const checkLogs = ({ name, purged, executed }: Snapshot, position: GtidSet, skip: GtidSet): Check[] => [
  must('The binary logs have no gap', name, position.contains(purged), {
    problem: 'The binary logs have a gap',
    expected: 'every transaction since the backup',
    seen: `a gap: ${brief(purged.minus(position))} is purged`,
    remedy:
      'The backup alone can still be restored, with restore. Keep binary logs for longer than the time between backups.',
  }),
  must("The backup is of this set's history", name, executed.contains(position), {
    problem: 'The backup is of another history',
    expected: `only transactions that ${name} has`,
    seen: `also ${brief(position.minus(executed))}`,
    remedy: 'Name another backup with backup=. This one can still be restored, with restore.',
  }),
  must('The transactions to skip exist', name, executed.contains(skip), {
    problem: 'A transaction to skip does not exist',
    expected: `GTIDs that ${name} has`,
    seen: `not ${brief(skip.minus(executed))}`,
    remedy: 'Copy them from what find-transactions lists.',
  }),
];

export const recoveryProbe = mysqlProbe('recover-database', async (args: SurveyArgs & LoadRequest, readers) => {
  const { destination, checks, facts } = await surveyLoad(args, readers);
  const history = destination && (await surveyHistory(args, destination, readers));
  return { checks: [...checks, ...(history?.checks ?? [])], facts: { ...facts, ...history?.facts } };
});
