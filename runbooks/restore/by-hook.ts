/** A backup that a hook took is one that only a hook can restore. */
import type { Manifest } from '../../adapters/backups/manifest.js';
import type { Gate, Plan } from '../../workflows/contract.js';
import { anyFailed, must } from '../checks.js';
import { hookTitle, surveyHooks } from '../hooks.js';
import { retryGate } from '../retry.js';
import { type Cluster, type Findings, type Probe, refusal } from '../runbook.js';
import { restoreByHook } from './actions.js';
import { chooseBackup, describeBackup } from './choose.js';
import { freeName } from './names.js';

async function survey({ backup }: { backup: string }, cluster: Cluster): Promise<Findings> {
  const [chosen, hooks] = [await chooseBackup(cluster, backup), await surveyHooks(cluster, ['restoreBackup'])];
  const hasHook = must('There is a restoreBackup hook', undefined, Boolean(cluster.hooks.restoreBackup), {
    expected: `one, since the backup hook took ${backup}`,
    seen: 'none',
    remedy: "Name it in dbabot's config, or name a dump with backup=.",
  });
  return { checks: [...chosen.checks, hasHook, ...hooks.checks], facts: { ...chosen.facts, ...hooks.facts } };
}

export const hookProbe: Probe<{ backup: string }> = { name: 'restore-by-hook', run: survey };

export async function planByHook(
  title: string,
  manifest: Manifest,
  given: { db?: string; as?: string; replace?: boolean },
  cluster: Cluster,
): Promise<Plan> {
  const args = { backup: manifest.name };
  const { checks, facts } = await survey(args, cluster);
  if (anyFailed(checks)) return refusal(title, checks);

  const { db = '', as = freeName(db || cluster.name, 'restored', []), replace } = given;
  const member = (cluster.members.find(({ name }) => name === manifest.member) ?? cluster.members[0])?.name as string;
  const variables = { DATABASE: db, RESTORE_AS: as, REPLACE: replace ? 'yes' : 'no' };
  const asked = `The hook is asked to restore ${db || 'everything'} ${replace ? 'over the original' : `as ${as}`}`;
  const risk = 'dbabot cannot see what the hook overwrites. Verifying the checksum is up to the hook too.';
  const gate: Gate = { title, confirm: `${asked}. ${risk}`, probe: hookProbe.name, args, facts, onRefusal: 'undo' };
  const call = restoreByHook.call(hookTitle(cluster, 'restoreBackup', member), [member], {
    ...args,
    member,
    variables,
  });
  return {
    title,
    effects: [`${asked}, from ${describeBackup(manifest)} at ${manifest.location}.`],
    risk,
    reversal: 'dbabot cannot undo what the hook does.',
    checks,
    steps: [
      {
        ...call,
        lengthy: 'restarts',
        gate,
        undo: 'point-of-no-return',
        cancelLeaves: 'whatever the hook has done so far',
      },
    ],
    always: [],
    retryGate,
  };
}
