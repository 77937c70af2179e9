/** One name for both engines. Each chooses its member and takes its dump in its folder of this name. */
import { z } from 'zod';
import { Catalogue, type Entry } from '../../adapters/backups/catalogue.js';
import type { Manifest } from '../../adapters/backups/manifest.js';
import { describePlace, type Place } from '../../adapters/storage/store.js';
import { count, formatSize, formatTime } from '../../adapters/units.js';
import type { Check, Gate, Plan } from '../../workflows/contract.js';
import { anyFailed, must, should, some } from '../checks.js';
import { hookTitle, surveyHooks } from '../hooks.js';
import * as mongodb from '../mongodb/backup/index.js';
import * as mysql from '../mysql/backup/index.js';
import { optionalChoice, optionalMember } from '../parameters.js';
import { noChecks, retryGate } from '../retry.js';
import { type Cluster, type Probe, type Runbook, refusal } from '../runbook.js';
import { behind } from '../steps.js';
import { backUpByHook, prune, tidy } from './actions.js';
import { expired } from './retention.js';
import { surveyCatalogue } from './survey.js';
import type { Source, SourceArgs } from './take.js';

/** More than these wait for the next run, so that the plan stays small. */
const MOST_REMOVED = 500;

const params = z.object({
  member: optionalMember('The member to take it from. Default: the replica that is least behind.'),
  method: optionalChoice("By a dump, or by the cluster's backup hook. Default: the hook, if there is one.", [
    'dump',
    'hook',
  ]),
});

async function survey(args: SourceArgs, cluster: Cluster): Promise<Source & { entries: Entry[] }> {
  const [source, stored, hooks] = await Promise.all([
    cluster.engine === 'mysql' ? mysql.survey(args, cluster) : mongodb.survey(args, cluster),
    surveyCatalogue(cluster),
    surveyHooks(cluster, ['backup', 'deleteBackup']),
  ]);
  const hasHook = must('There is a backup hook', undefined, Boolean(cluster.hooks.backup), {
    expected: 'one, for method=hook',
    seen: 'none',
    remedy: "Name it in dbabot's config, or leave method= out.",
  });
  return {
    ...source,
    entries: stored.entries,
    checks: [...stored.checks, ...source.checks, ...(args.method === 'hook' ? [hasHook, ...hooks.checks] : [])],
    facts: { ...source.facts, ...stored.facts, ...hooks.facts },
  };
}

const surveyProbe: Probe<SourceArgs> = { name: 'backup', run: survey };

export const backup: Runbook<typeof params> = {
  name: 'backup',
  summary: 'Take a backup from a replica, read it back, and remove those that have expired.',
  readsOnly: true,
  example: 'member=db3',
  params,
  plan,
  actions: [mysql.takeDump, mysql.endDump, mongodb.takeDump, backUpByHook, prune, tidy],
  probes: [surveyProbe, noChecks],
};

async function plan(given: z.output<typeof params>, cluster: Cluster): Promise<Plan> {
  const title = `Back up ${cluster.name}`;
  const method = given.method ?? (cluster.hooks.backup ? 'hook' : 'dump');
  const { checks, facts, member, isPrimary, pausesApplier, entries } = await survey({ ...given, method }, cluster);
  if (anyFailed(checks) || !member) return refusal(title, checks);

  const engine = cluster.engine === 'mysql' ? mysql : mongodb;
  const place = describePlace(cluster.backups?.place as Place);
  const old = dueAfterThis(entries, method, cluster);
  const from = `${member} (${isPrimary ? 'primary' : 'replica'})`;
  const removal = `${count(old.length, 'older backup')} will be removed`;
  const gate: Gate = {
    title,
    confirm: `${from} is read in full${old.length > 0 ? `, and ${removal}` : ''}.`,
    probe: surveyProbe.name,
    args: { member, method } satisfies SourceArgs,
    facts,
    onRefusal: 'undo',
  };
  const dumping = { member, pausesApplier };
  const take =
    method === 'hook'
      ? backUpByHook.call(hookTitle(cluster, 'backup', member), [member], { member })
      : engine.takeDump.call(`Dump ${member}, compress it, and read it back`, [member], dumping);
  const pruning = prune.call(`Remove ${count(old.length, 'older backup')}`, [member], {
    member,
    names: old.map(({ name }) => name),
  });
  const endsDump = cluster.engine === 'mysql' && method === 'dump';
  return {
    title,
    effects: [
      method === 'hook'
        ? `${from}: the backup hook copies it. ${place} gets the record.`
        : `${from}: dumped to ${place}.`,
      ...(old.length > 0 ? [`Once it is complete, ${removal}: ${some(old.map(describeOld))}.`] : []),
    ],
    risk: `${method === 'hook' ? `The hook puts load on ${member}.` : engine.describeRisk(member, pausesApplier)} Other runs on ${cluster.name} wait meanwhile.`,
    reversal: `Nothing on the cluster changes. An unfinished backup is removed.${old.length > 0 ? ' A removed one cannot be brought back.' : ''}`,
    checks: [...checks, ...(method === 'dump' ? await checkRoom(entries, cluster) : [])],
    steps: behind(gate, [
      {
        ...take,
        undo: endsDump ? mysql.endDump.call(`End the dump on ${member}`, [member], dumping) : 'not-needed',
        undoneAs: endsDump ? 'stopped' : undefined,
        checkpoint: true,
        lengthy: 'restarts',
      },
      old.length > 0 && { ...pruning, undo: 'not-needed' },
    ]),
    always: [{ ...tidy.call('Remove unfinished files', [], {}), undo: 'not-needed' }],
    retryGate,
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

async function checkRoom(entries: Entry[], cluster: Cluster): Promise<Check[]> {
  const free = await (await Catalogue.open(cluster)).store.freeBytes();
  const last = entries.find(({ manifest }) => manifest?.data)?.manifest?.bytes;
  if (free === undefined || last === undefined) return [];
  return [
    should('There is room for it', undefined, free > last, {
      expected: `${formatSize(last)}, as the last one took`,
      seen: `${formatSize(free)} free`,
      remedy: 'Older backups are removed only after the new one is complete. Free some space.',
    }),
  ];
}
