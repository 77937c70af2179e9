/** The part of `verify-backup` that is the same for every engine. */

import type { Manifest } from '../../../adapters/backups/manifest.js';
import { removeScratch } from '../../../adapters/scratch.js';
import { formatDuration } from '../../../adapters/units.js';
import type { Action, ActionContext } from '../action.js';
import { anyFailed, must } from '../checks.js';
import { defineRunbook } from '../define.js';
import type { ClusterReaders, Engine } from '../engine.js';
import { param } from '../parameters.js';
import type { Check, Figure, Outcome } from '../plan.js';
import type { Runbook } from '../runbook.js';
import { harmless } from '../steps.js';
import { some } from '../words.js';
import { chooseBackup, describeBackup } from './choose.js';
import { openSource, removeRebuilt, scratchCleanUp, verifyBackup, verifyStep } from './restore-actions.js';

interface Prover<Connections> {
  /** `like` is a member that answers, for an engine whose scratch server takes after one. */
  survey(manifest: Manifest, readers: Connections): Promise<{ checks: Check[]; like?: string }>;
  prove: Action<{ backup: string; like: string }>;
  /** Completes the sentence "A scratch server loads it, and ...". */
  compares: string;
}

export const defineVerify = <Connections extends ClusterReaders>(
  engine: Engine<Connections>,
  prover: Prover<Connections>,
): Runbook =>
  defineRunbook({
    name: 'verify-backup',
    engine,
    summary: 'Prove that a backup can be restored: load it into a scratch server, and compare.',
    readsOnly: true,
    yields: true,
    params: { backup: param.string('The backup, as the command backups names it. Default: the newest.').optional() },

    async survey({ backup }, readers) {
      const wish = { what: 'that dbabot took itself', suits: ({ method }: Manifest) => method !== 'hook' };
      const { manifest, checks, facts } = await chooseBackup(readers.cluster, backup, wish);
      if (!manifest || anyFailed(checks)) return { checks };
      const own = must('dbabot can load it', undefined, wish.suits(manifest), {
        problem: 'dbabot cannot load this backup',
        expected: `a backup ${wish.what}`,
        seen: 'one by the backup hook',
        remedy: 'Verify it with the program that took it.',
      });
      const { like = '', ...needs } = anyFailed([own]) ? { checks: [] } : await prover.survey(manifest, readers);
      const all = [...checks, own, ...needs.checks];
      return { checks: all, facts, found: { manifest, like }, chosen: { backup: manifest.name } };
    },

    title: (_, { name }) => `Verify a backup of ${name}`,
    describe: ({ manifest }, _, { name }) => ({
      effects: [`A scratch server on the worker's host loads ${describeBackup(manifest)}, and ${prover.compares}.`],
      confirm: `Backup ${manifest.name} is loaded on the worker's host.`,
      risk: `It takes the worker's disk and processors. Other runs on ${name} wait meanwhile.`,
      reversal: 'Nothing on the cluster changes. The scratch server is always removed.',
    }),
    steps: ({ manifest: { name: backup }, like }) => [
      verifyStep(backup),
      harmless(prover.prove.call('Load it into a scratch server, and compare', [], { backup, like }), {
        lengthy: 'restarts',
      }),
    ],
    cleanUps: () => scratchCleanUp,
    actions: [verifyBackup, prover.prove, removeRebuilt],
  });

/** Times `load`, and leaves what it found beside the backup. */
export async function recordProof(
  backup: string,
  context: ActionContext,
  load: (manifest: Manifest) => Promise<{ differences: string[]; figures: Figure[] }>,
): Promise<Outcome> {
  const { catalogue, manifest } = await openSource(backup, context);
  await context.confirmCurrent();
  await removeScratch(context.cluster);
  const began = performance.now();
  const { differences, figures } = await load(manifest);
  const tookMs = Math.round(performance.now() - began);
  const differs = differences.length > 0;
  await catalogue.record(backup, { at: new Date().toISOString(), result: differs ? 'differs' : 'proven', tookMs });
  return {
    summary: differs ? `Backup ${backup} loads, but ${some(differences, 10)}.` : `Backup ${backup} can be restored.`,
    figures: [{ label: 'Loaded and compared in', text: formatDuration(tookMs), value: tookMs }, ...figures],
    endsAs: differs ? 'partial' : undefined,
  };
}
