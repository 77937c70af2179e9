import { z } from 'zod';
import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { INTERNAL_DATABASES, readDisk } from '../../../adapters/mongodb/storage.js';
import { formatSize, parseSize } from '../../../adapters/units.js';
import type { Check, Plan } from '../../../workflows/contract.js';
import { attach } from '../../attachments.js';
import { describeLastBackup } from '../../backup/last.js';
import { anyFailed, must, probed } from '../../checks.js';
import { runHook } from '../../hooks.js';
import { nearest } from '../../nearest.js';
import { memberList, optionalMember, optionalParameter } from '../../parameters.js';
import { noChecks, retryGate } from '../../retry.js';
import { type Runbook, refusal } from '../../runbook.js';
import { release, stepDown } from '../step-down.js';
import { type ReplicaSet, setLabels } from '../topology.js';
import { compactMember, stopCompact } from './actions.js';
import { describeEffects, describeNothingToDo } from './effects.js';
import { toTable } from './space.js';
import { checkTurns, order, stepsFor, type Turn } from './steps.js';
import { checkShardsListed, type Scope, survey, surveyProbe, takeStock } from './survey.js';

const DEFAULT_MIN_RECLAIM = 10 * 1024 ** 2;

const params = z.object({
  db: optionalParameter(
    { kind: 'name', description: 'Only this database. Default: all.' },
    `a database other than MongoDB's own (${INTERNAL_DATABASES.join(', ')})`,
    (text) => (INTERNAL_DATABASES.includes(text) ? undefined : text),
  ),
  collection: optionalParameter(
    { kind: 'name', description: 'Only collections of this name. Default: all.' },
    'a name',
    (text) => text,
  ),
  member: optionalMember('Only this member. Default: all.'),
  'min-reclaim': optionalParameter(
    {
      kind: 'size',
      description: `Skip collections with less to reclaim. Default: ${formatSize(DEFAULT_MIN_RECLAIM)}.`,
    },
    'a size with its unit, 1M or more',
    (text) => ((parseSize(text) ?? 0) >= 1024 ** 2 ? parseSize(text) : undefined),
  ),
  without: memberList('Members that are down, to be neither compacted nor waited for.'),
});

type Params = z.output<typeof params>;

export const compact: Runbook<typeof params, MongoCluster> = {
  name: 'compact',
  engine: 'mongodb',
  summary:
    'Give free space back to the disk: the secondaries one at a time, then the primary once it has stepped down.',
  example: 'db=shop min-reclaim=1G',
  params,
  plan: (given, cluster) => MongoConnections.read(cluster, (readers) => plan(given, readers)),
  actions: [compactMember, stopCompact, stepDown, release, runHook],
  probes: [surveyProbe, noChecks],
};

async function plan(given: Params, readers: MongoConnections): Promise<Plan> {
  const { cluster } = readers;
  const { db, collection, member, without } = given;
  const scope: Scope = { db, collection, minReclaim: given['min-reclaim'] ?? DEFAULT_MIN_RECLAIM };
  const what = [db, collection].filter(Boolean).join('.');
  const title = `Compact ${what && `${what} in `}${cluster.name}${member ? `, on ${member}` : ''}`;

  const labels = setLabels({ ...cluster, members: cluster.members.filter(({ name }) => name === (member ?? name)) });
  const { sets, checks, hookFacts } = await survey({ sets: labels, without }, readers);
  checks.push(...(member ? checkChosen(member, sets) : await checkShardsListed(sets, readers)));
  if (anyFailed(checks)) return refusal(title, checks);

  const measured = await measureMembers(sets, member, scope, readers);
  checks.push(...measured.checks);
  if (anyFailed(checks)) return refusal(title, checks);

  const entries = measured.turns.flatMap((turn) => turn.entries);
  const list = attach('collections.csv', 'Every collection on every member, by reclaimable space', toTable(entries));
  const turns = order(measured.turns);
  checks.push(...checkTurns(measured.turns, turns));
  if (anyFailed(checks)) return refusal(title, checks);
  if (turns.length === 0) return { ...refusal(title, checks), effects: describeNothingToDo(entries, scope) };

  const last = await describeLastBackup(cluster);
  return {
    title,
    effects: describeEffects(turns),
    risk: `A member that is compacted is slower and may lag, and changes to that collection's indexes wait. ${last.text}`,
    reversal: 'There is nothing to undo. Cancel stops the compact under way, and space that was freed stays free.',
    checks: [...checks, ...last.checks],
    steps: stepsFor(turns, { title, list: list.digest, sets, without, cluster, hookFacts }),
    always: [],
    retryGate,
    attachments: [list],
  };
}

function checkChosen(name: string, sets: ReplicaSet[]): Check[] {
  const kind = sets.flatMap(({ readings }) => readings).find((reading) => reading.name === name)?.kind;
  return [
    must('Has data to compact', name, kind !== 'arbiter' && kind !== 'left-out', {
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
      expected: 'at least one',
      seen: `none for ${[db && `db=${db}`, collection && `collection=${collection}`].filter(Boolean).join(' ')}`,
      remedy: `Letter case counts, views have no files, and a database goes in db=.${guess ? ` Did you mean ${guess}?` : ''}`,
    }),
  ];
}
