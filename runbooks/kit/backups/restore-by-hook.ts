/** A backup that a hook took is one that only a hook can restore. */

import type { Manifest } from '../../../adapters/backups/manifest.js';
import { type Findings, must, together } from '../checks.js';
import type { Cluster } from '../cluster.js';
import type { Description, Survey } from '../define.js';
import type { ClusterReaders } from '../engine.js';
import { hookTitle, surveyHooks } from '../hooks.js';
import type { Step } from '../plan.js';
import { defineProbe } from '../probe.js';
import { chooseBackup, describeBackup } from './choose.js';
import { freeName } from './names.js';
import { restoreByHook } from './restore-actions.js';

interface Asked {
  backup?: string;
  db?: string;
  as?: string;
  replace?: boolean;
}

async function surveyHook({ backup }: Asked, cluster: Cluster): Promise<Findings & { manifest?: Manifest }> {
  const [chosen, hooks] = [await chooseBackup(cluster, backup), await surveyHooks(cluster, ['restoreBackup'])];
  const hasHook = must('There is a restoreBackup hook', undefined, Boolean(cluster.hooks.restoreBackup), {
    problem: 'There is no restoreBackup hook',
    expected: `one, since the backup hook took ${backup}`,
    seen: 'none',
    remedy: "Name it in dbabot's config, or name a dump with backup=.",
  });
  return { ...together(chosen, { checks: [hasHook], facts: {} }, hooks), manifest: chosen.manifest };
}

export const hookProbe = defineProbe('restore-by-hook', surveyHook);

const newNameFor = ({ db, as }: Asked, cluster: Cluster): string => as ?? freeName(db || cluster.name, 'restored', []);

export const restoringByHook = {
  async survey({ backup }: Asked, { cluster }: ClusterReaders): Promise<Survey<Manifest>> {
    const { checks, facts, manifest } = await surveyHook({ backup }, cluster);
    return { checks, found: manifest, recheck: hookProbe.expects({ backup }, facts) };
  },

  describe(manifest: Manifest, given: Asked, cluster: Cluster): Description {
    const asked = `The hook is asked to restore ${given.db || 'everything'} ${given.replace ? 'over the original' : `as ${newNameFor(given, cluster)}`}`;
    const risk = 'dbabot cannot see what the hook overwrites. Verifying the checksum is up to the hook too.';
    return {
      effects: `${asked}, from ${describeBackup(manifest)} at ${manifest.location}.`,
      confirm: `${asked}. ${risk}`,
      risk,
      reversal: 'dbabot cannot undo what the hook does.',
    };
  },

  steps(manifest: Manifest, given: Asked, cluster: Cluster): Step {
    const member = (cluster.members.find(({ name }) => name === manifest.member) ?? cluster.members[0])?.name as string;
    const variables = {
      DATABASE: given.db ?? '',
      RESTORE_AS: newNameFor(given, cluster),
      REPLACE: given.replace ? 'yes' : 'no',
    };
    const args = { backup: manifest.name, member, variables };
    return {
      ...restoreByHook.call(hookTitle(cluster, 'restoreBackup', member), [member], args),
      lengthy: 'restarts',
      undo: 'point-of-no-return',
      cancelLeaves: 'Whatever the hook has done so far stays, and the run then waits for Retry or Abandon.',
    };
  },
};
