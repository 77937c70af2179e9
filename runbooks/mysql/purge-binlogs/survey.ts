import { bytesIn } from '../../../adapters/backups/manifest.js';
import { type LogHead, readLogHead } from '../../../adapters/mysql/binlog-head.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { readBinlogFiles } from '../../../adapters/mysql/files.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { readClock } from '../../../adapters/mysql/settings.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { count, formatDuration, formatSize, formatTime } from '../../../adapters/units.js';
import { checkTools } from '../../kit/backups/survey.js';
import { anyFailed, must, probed, should } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { list, namesOf } from '../../kit/words.js';
import { checkDataAccount, TO_READ_LOGS, toolSeries } from '../lib/data-account.js';
import { mysqlProbe } from '../lib/engine.js';
import { readSet } from '../lib/set/read.js';
import { type Need, readNeeds, whoNeeds } from './needs.js';

export interface Cut {
  member: string;
  /** The first file that stays. */
  to: string;
  /** The transactions of the files before it. */
  gone: string;
}

export interface Purge {
  cuts: Cut[];
  /** Every member of the set. */
  members: string[];
  effects: string[];
  bytes: number;
}

export const HEAD_LIMIT_MS = 60_000;

export async function survey(
  { keep, member }: { keep: number; member?: string },
  readers: Readers,
): Promise<Survey<Purge>> {
  const [set, { cluster }] = [await readSet(readers), readers];
  const members = namesOf([...set.members, ...set.unreadable]);
  const chosen = set.members
    .filter(({ name }) => name === (member ?? name))
    .sort((a, b) => Number(a.writable) - Number(b.writable));
  const { needs, checks } = await readNeeds(members, readers);
  checks.push(
    must('A member of the set', member, chosen.length > 0, {
      problem: 'It is not a member of the set',
      expected: 'one that answers',
      seen: 'none',
      remedy: 'See status.',
    }),
    ...set.outside.map(({ name, reason }) =>
      should('Its needs count', name, false, {
        problem: 'The logs that it needs may be purged',
        expected: 'a member of the set',
        seen: reason,
        remedy: 'To come back, it may need a rebuild afterwards.',
      }),
    ),
    should(
      'There is a backup to keep the logs for',
      undefined,
      needs.some(({ who }) => !members.includes(who)),
      {
        problem: 'There is no backup to keep the logs for',
        expected: 'one that dbabot knows of',
        seen: 'none',
        remedy: 'If you have backups of your own, see that keep= reaches back to the last.',
      },
    ),
  );
  for (const { name, privileges, account, version } of chosen)
    checks.push(
      must('dbabot may purge', name, privileges.has('BINLOG_ADMIN'), {
        problem: 'dbabot may not purge',
        expected: 'the privilege BINLOG_ADMIN',
        seen: `${account} lacks it`,
        remedy: `On the primary, grant BINLOG_ADMIN ON *.* to ${account}.`,
      }),
      ...(await checkDataAccount(cluster, name, TO_READ_LOGS)),
      ...(name === chosen.at(-1)?.name ? await checkTools(cluster, ['mysqlbinlog'], toolSeries(version)) : []),
    );
  if (anyFailed(checks)) return { checks };

  const found: Purge = { cuts: [], members, effects: [], bytes: 0 };
  for (const each of chosen)
    checks.push(
      ...(await probed('Its binary logs can be read', each.name, () =>
        addCut(found, each, keep, needs, readers).then(() => []),
      )),
    );
  const { cuts } = found;
  return {
    checks,
    found,
    unchanged: cuts.length === 0 && found.effects,
    recheck: stillUnneeded.expects({ cuts, members }, {}),
  };
}

/** Older files go first, and what holds one back holds back all later ones. So a few are enough to look at. */
async function addCut(
  purge: Purge,
  { name: member, purged }: Snapshot,
  keepMs: number,
  needs: Need[],
  readers: Readers,
): Promise<void> {
  const reader = await readers.of(member);
  const [files, now] = [await readBinlogFiles(reader), (await readClock(reader)) * 1000];
  let [first, beyond, head, why]: [number, number, LogHead | undefined, string] = [
    0,
    files.length,
    undefined,
    'it is in use',
  ];
  while (beyond - first > 1) {
    const middle = Math.floor((first + beyond) / 2);
    const read = await readLogHead(
      { cluster: readers.cluster, member },
      files[middle]?.name as string,
      AbortSignal.timeout(HEAD_LIMIT_MS),
    );
    const needed = whoNeeds(read.previous.minus(purged), needs);
    if (keepMs > 0 && read.begunAt > now - keepMs)
      [beyond, why] = [middle, `it was written to in the last ${formatDuration(keepMs)}`];
    else if (needed.length > 0)
      [beyond, why] = [middle, `${list(needed)} ${needed.length > 1 ? 'lack' : 'lacks'} some of its transactions`];
    else [first, head] = [middle, read];
  }
  const [to = '', bytes] = [files[first]?.name, bytesIn(files.slice(0, first))];
  const stays = `${to} stays, since ${why}.`;
  if (!head) return void purge.effects.push(`${member}: nothing can go. ${stays}`);
  purge.cuts.push({ member, to, gone: String(head.previous.minus(purged)) });
  purge.bytes += bytes;
  purge.effects.push(
    `${member}: ${formatSize(bytes)} of ${formatSize(bytesIn(files))} go, in ${count(first, 'file')} up to ${formatTime(head.begunAt)}. ${stays}`,
  );
}

export const stillUnneeded = mysqlProbe(
  'purge-binlogs',
  async ({ cuts, members }: Pick<Purge, 'cuts' | 'members'>, readers) => {
    const { needs, checks } = await readNeeds(members, readers);
    const unneeded = cuts.map(({ member, gone }) => {
      const needed = whoNeeds(GtidSet.parse(gone), needs);
      return must('Nobody needs these logs', member, needed.length === 0, {
        problem: 'These logs are still needed',
        expected: 'nobody, as in the plan',
        seen: `they are needed by ${list(needed)}`,
        remedy: 'Ask again for a fresh plan.',
      });
    });
    return { checks: [...checks, ...unneeded] };
  },
);
