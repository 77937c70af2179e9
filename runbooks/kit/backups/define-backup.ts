/** The part of `backup` that is the same for every engine. */

import { Catalogue, type Entry } from '../../../adapters/backups/catalogue.js';
import type { Manifest } from '../../../adapters/backups/manifest.js';
import { describePlace, type Place } from '../../../adapters/storage/store.js';
import { count, formatSize, formatTime } from '../../../adapters/units.js';
import type { Action } from '../action.js';
import { anyFailed, must, should } from '../checks.js';
import type { Cluster } from '../cluster.js';
import { type Description, defineRunbook, type Survey } from '../define.js';
import type { ClusterReaders, Engine } from '../engine.js';
import { hookTitle, surveyHooks } from '../hooks.js';
import { param } from '../parameters.js';
import type { Check, Step } from '../plan.js';
import type { Runbook } from '../runbook.js';
import { harmless } from '../steps.js';
import { namesOf, some } from '../words.js';
import { backUpByHook, prune, tidy } from './backup-actions.js';
import { removeRebuilt, scratchCleanUp } from './restore-actions.js';
import { expired } from './retention.js';
import { surveyCatalogue } from './survey.js';
import type { Source, SourceArgs } from './take.js';

/** More than these wait for the next run, so that the plan stays small. */
const MOST_REMOVED = 500;
const LEAST_FREE_BYTES = 16 * 1024 ** 2;

export interface Dumper<Connections extends ClusterReaders> {
  /** Chooses the member. */
  survey(args: SourceArgs, readers: Connections): Promise<Source>;
  describeRisk(member: string, pausesApplier?: boolean): string;
  takeDump: Action<{ member: string; pausesApplier?: boolean }>;
  /** For an engine that has physical backups. */
  takeClone?: Action<{ member: string }>;
  /** For an engine on which a dump that was cut off leaves something behind. */
  endDump?: Action<{ member: string; pausesApplier?: boolean }>;
}

interface Backup extends Pick<Source, 'isPrimary' | 'pausesApplier'>, Required<SourceArgs> {
  /** What expires once it is complete. */
  old: Entry[];
}

export const defineBackup = <Connections extends ClusterReaders>(
  engine: Engine<Connections>,
  dumper: Dumper<Connections>,
): Runbook =>
  defineRunbook({
    name: 'backup',
    engine,
    summary: 'Take a backup from a replica, read it back, and remove those that have expired.',
    readsOnly: true,
    yields: true,
    causes: ['replication', 'lag'],
    example: 'member=db3',
    params: {
      member: param.member('The member to take it from. Default: the replica that is least behind.').optional(),
      method: param
        .choice(
          "By a dump, by the cluster's backup hook, or on MySQL by a clone. Default: as in the config, or else the hook if there is one.",
          ['dump', 'hook', 'clone'],
        )
        .optional(),
    },
    survey: (given, readers) => survey(given, dumper, readers),
    title: (_, { name }) => `Back up ${name}`,
    describe: (backup, _, cluster) => describe(backup, dumper.describeRisk, cluster),
    steps: ({ member, method, pausesApplier, old }, _, cluster) => [
      {
        ...(method === 'hook'
          ? harmless(backUpByHook.call(hookTitle(cluster, 'backup', member), [member], { member }))
          : method === 'clone' && dumper.takeClone
            ? harmless(
                dumper.takeClone.call(`Clone ${member}, compress the copy, and read it back`, [member], { member }),
              )
            : dumpStep(dumper, { member, pausesApplier })),
        checkpoint: true,
        lengthy: 'restarts',
      },
      old.length > 0 &&
        harmless(prune.call(`Remove ${count(old.length, 'older backup')}`, [member], { member, names: namesOf(old) })),
    ],
    cleanUps: ({ method }) => [
      harmless(tidy.call('Remove unfinished files', [], {})),
      method === 'clone' && scratchCleanUp,
    ],
    actions: [dumper.takeDump, dumper.takeClone, dumper.endDump, backUpByHook, prune, tidy, removeRebuilt].filter(
      (action) => action !== undefined,
    ),
  });

async function survey<Connections extends ClusterReaders>(
  given: Partial<SourceArgs>,
  dumper: Dumper<Connections>,
  readers: Connections,
): Promise<Survey<Backup>> {
  const { cluster } = readers;
  const method = given.method ?? cluster.backups?.method ?? (cluster.hooks.backup ? 'hook' : 'dump');
  if (method === 'clone' && !dumper.takeClone) {
    const finding = { expected: 'a MySQL cluster, for method=clone', seen: 'MongoDB', remedy: 'Use dump or hook.' };
    return { checks: [must('It can be cloned', undefined, false, { problem: 'It cannot be cloned', ...finding })] };
  }
  const [{ member, isPrimary, pausesApplier, ...source }, stored, hooks] = await Promise.all([
    dumper.survey({ ...given, method }, readers),
    surveyCatalogue(cluster),
    surveyHooks(cluster, ['backup', 'deleteBackup']),
  ]);
  const hasHook = must('There is a backup hook', undefined, Boolean(cluster.hooks.backup), {
    problem: 'There is no backup hook',
    expected: 'one, for method=hook',
    seen: 'none',
    remedy: "Name it in dbabot's config, or leave method= out.",
  });
  const checks = [...stored.checks, ...source.checks, ...(method === 'hook' ? [hasHook, ...hooks.checks] : [])];
  const facts = { ...source.facts, ...stored.facts, ...hooks.facts };
  if (!member || anyFailed(checks)) return { checks, facts };
  return {
    checks: [...checks, ...(method === 'hook' ? [] : await checkRoom(stored.entries, method, cluster))],
    facts,
    chosen: { member, method },
    found: { member, method, isPrimary, pausesApplier, old: dueAfterThis(stored.entries, method, cluster) },
  };
}

function dumpStep(
  { takeDump, endDump }: Pick<Dumper<never>, 'takeDump' | 'endDump'>,
  args: { member: string; pausesApplier?: boolean },
): Step {
  const { member } = args;
  const step = harmless(takeDump.call(`Dump ${member}, compress it, and read it back`, [member], args));
  return endDump
    ? { ...step, undo: endDump.call(`End the dump on ${member}`, [member], args), undoneAs: 'stopped', stands: false }
    : step;
}

function describe(backup: Backup, describeRisk: Dumper<never>['describeRisk'], cluster: Cluster): Description {
  const { member, method, isPrimary, pausesApplier, old } = backup;
  const place = describePlace(cluster.backups?.place as Place);
  const from = `${member} (${isPrimary ? 'primary' : cluster.engine === 'mongodb' ? 'secondary' : 'replica'})`;
  const removal = old.length > 0 && `${count(old.length, 'older backup')} will be removed`;
  return {
    effects: [
      method === 'hook'
        ? `${from}: the backup hook copies it. ${place} gets the record.`
        : `${from}: ${method === 'clone' ? "cloned to the worker's host, and from there sent" : 'dumped'} to ${place}${cluster.backups?.recipients ? ', encrypted' : ''}.`,
      removal && `Once it is complete, ${removal}: ${some(old.map(describeOld))}.`,
    ],
    confirm: `${from} is read in full${removal ? `, and ${removal}` : ''}.`,
    risk: `${method === 'dump' ? describeRisk(member, pausesApplier) : `The ${method} puts load on ${member}.`} Other runs on ${cluster.name} wait meanwhile.`,
    reversal: `Nothing on the cluster changes. An unfinished backup is removed.${removal ? ' A removed one cannot be brought back.' : ''}`,
  };
}

const describeOld = ({ name, state, at }: Entry): string =>
  `${name} (${state === 'complete' ? formatTime(at) : state})`;

function dueAfterThis(entries: Entry[], method: Manifest['method'], cluster: Cluster): Entry[] {
  const coming: Entry = { name: '', state: 'complete', at: new Date().toISOString(), manifest: { method } as Manifest };
  return expired([coming, ...entries], cluster.backups ?? {}, Date.now())
    .filter((entry) => entry !== coming && (entry.manifest?.method !== 'hook' || cluster.hooks.deleteBackup))
    .slice(-MOST_REMOVED);
}

async function checkRoom(entries: Entry[], method: Manifest['method'], cluster: Cluster): Promise<Check[]> {
  const free = await (await Catalogue.open(cluster)).store.freeBytes();
  if (free === undefined) return [];
  const last = entries.find(({ manifest }) => manifest?.method === method)?.manifest?.bytes ?? 0;
  // Data can shrink, so there may be room for it with less.
  const judge = free < Math.max(LEAST_FREE_BYTES, last / 2) ? must : should;
  return [
    judge('There is room for it', undefined, free > Math.max(LEAST_FREE_BYTES, last), {
      problem: 'There is too little room for the backup',
      expected: last > LEAST_FREE_BYTES ? `${formatSize(last)}, as the last one took` : formatSize(LEAST_FREE_BYTES),
      seen: `${formatSize(free)} free in ${describePlace(cluster.backups?.place as Place)}`,
      remedy: 'Older backups are removed only after the new one is complete. Free some space.',
    }),
  ];
}
