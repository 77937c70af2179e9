/** What there is to compact. Only the plan measures that, and a gate checks the sets. */

import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { readDisk } from '../../../adapters/mongodb/storage.js';
import { attach } from '../../kit/attachments.js';
import { describeLastBackup } from '../../kit/backups/last.js';
import { anyFailed, must, probed } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { nearest } from '../../kit/nearest.js';
import type { Attachment, Check, Facts } from '../../kit/plan.js';
import { type Scope, takeStock } from '../lib/collections.js';
import { type ReplicaSet, recheckOf, setLabels } from '../lib/set.js';
import { toTable } from '../lib/space.js';
import { checkShardsListed, setsProbe, surveySets } from './checks.js';
import { describeNothingToDo } from './effects.js';
import { checkTurns, order, type Turn } from './turns.js';

export const DEFAULT_MIN_RECLAIM = 10 * 1024 ** 2;

interface Asked extends Omit<Scope, 'minReclaim'> {
  member?: string;
  'min-reclaim'?: number;
  without: string[];
}

export interface Compaction {
  turns: Turn[];
  collections: Attachment;
  hookFacts: Facts;
  lastBackup: string;
}

export async function survey(given: Asked, readers: MongoConnections): Promise<Survey<Compaction>> {
  const { cluster } = readers;
  const { db, collection, member, without } = given;
  const scope: Scope = { db, collection, minReclaim: given['min-reclaim'] ?? DEFAULT_MIN_RECLAIM };
  const labels = setLabels({ ...cluster, members: cluster.members.filter(({ name }) => name === (member ?? name)) });
  const { sets, checks, hookFacts } = await surveySets({ sets: labels, without }, readers);
  checks.push(...(member ? checkChosen(member, sets) : await checkShardsListed(sets, readers)));
  if (anyFailed(checks)) return { checks };

  const measured = await measureMembers(sets, member, scope, readers);
  checks.push(...measured.checks);
  if (anyFailed(checks)) return { checks };

  const entries = measured.turns.flatMap((turn) => turn.entries);
  const turns = order(measured.turns);
  checks.push(...checkTurns(measured.turns, turns));
  if (anyFailed(checks) || turns.length === 0) return { checks, unchanged: describeNothingToDo(entries, scope) };

  const last = await describeLastBackup(cluster);
  const collections = attach(
    'collections.csv',
    'Every collection on every member, by reclaimable space',
    toTable(entries),
  );
  return {
    checks: [...checks, ...last.checks],
    found: { turns, collections, hookFacts, lastBackup: last.text },
    recheck: recheckOf(setsProbe, sets, hookFacts),
  };
}

function checkChosen(name: string, sets: ReplicaSet[]): Check[] {
  const kind = sets.flatMap(({ readings }) => readings).find((reading) => reading.name === name)?.kind;
  return [
    must('Has data to compact', name, kind !== 'arbiter' && kind !== 'left-out', {
      problem: 'It has no data to compact',
      expected: 'a primary or a secondary',
      seen: kind === 'arbiter' ? 'an arbiter' : 'a member that without= leaves out',
      remedy: 'Pick another member.',
    }),
  ];
}

async function measureMembers(
  sets: ReplicaSet[],
  only: string | undefined,
  scope: Scope,
  readers: MongoConnections,
): Promise<{ turns: Turn[]; checks: Check[] }> {
  const chosen = sets.flatMap((set) =>
    set.members.filter(({ name }) => name === (only ?? name)).map((member) => ({ set, member })),
  );
  const turns: Turn[] = [];
  const names: string[][] = [];
  const results = await Promise.all(
    chosen.map(({ set, member }, index) =>
      probed('Can be measured', member.name, async () => {
        const reader = readers.of(member.name);
        const stock = await takeStock(member, scope, reader);
        turns[index] = { set, member, entries: stock.entries, disk: await readDisk(reader) };
        names.push(stock.names);
        return stock.checks;
      }),
    ),
  );
  const checks = results.flat();
  if (anyFailed(checks) || turns.some(({ entries }) => entries.length > 0)) return { turns, checks };
  return { turns, checks: [...checks, ...explainNoMatch(scope, names.flat())] };
}

function explainNoMatch({ db, collection }: Scope, names: string[]): Check[] {
  const typed = [collection, db].filter((name) => name !== undefined);
  if (typed.length === 0) return [];
  const [guess] = typed.flatMap((name) => nearest(name, names) ?? []);
  return [
    must('A collection matches', undefined, false, {
      problem: 'No collection matches',
      expected: 'at least one',
      seen: `none for ${[db && `db=${db}`, collection && `collection=${collection}`].filter(Boolean).join(' ')}`,
      remedy: `Letter case counts, views have no files, and a database goes in db=.${guess ? ` Did you mean ${guess}?` : ''}`,
    }),
  ];
}
