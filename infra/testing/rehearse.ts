/** Takes a runbook through all that the engine may ask of it, in this process. */

import { writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { messageOf } from '../../adapters/errors.js';
import { sections } from '../../bot/render/blocks.js';
import { toPlainText } from '../../bot/render/plain-text.js';
import { describeCheck } from '../../bot/render/plan.js';
import type { ActionContext } from '../../runbooks/kit/action.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import type { Call, Check, Outcome, Plan, Step, Table } from '../../runbooks/kit/plan.js';
import { resolveProcedure } from '../../runbooks/resolve.js';
import { compareFacts } from '../../workflows/activities/differences.js';
import { pinTimes } from '../../workflows/policy/moment.js';
import { loadConfig } from '../config/load.js';

export interface Stage {
  step: string;
  stage: 'run' | 'repeat' | 'undo' | 'repeat-undo' | 'run-again' | 'clean-up';
  outcome: Outcome;
}

export interface Rehearsal {
  /** What the card says will happen, or why there is nothing to do. */
  effects: string[];
  stages: Stage[];
}

export async function rehearse(
  folder: string,
  section: object,
  file: string | URL,
  params: Record<string, string> = {},
  after?: (stage: Stage) => unknown,
): Promise<Rehearsal> {
  const configFile = join(folder, 'dbabot.yaml');
  const path = file instanceof URL ? fileURLToPath(file) : resolve(file);
  await writeFile(configFile, stringify({ runbooks: [path], clusters: { test: section } }));
  const { registry, clusters, policies } = loadConfig(configFile, ['databases']);
  const [cluster, runbook] = [clusters[0] as Cluster, registry().pick(registry().own[0]?.name)];

  const typed = await pinTimes(runbook, new Map(Object.entries(params)));
  const made = await registry().plan(resolveProcedure(runbook, ['test'], typed, policies).procedure, cluster);
  // As it would come back from Temporal.
  const plan = JSON.parse(JSON.stringify(made)) as Plan;
  requirePassed(plan.checks);

  const stages: Stage[] = [];
  const take = async ({ title }: Step, stage: Stage['stage'], call: Call): Promise<void> => {
    const context = contextFor(call, cluster, plan, stage.startsWith('repeat'));
    const outcome = await registry()
      .action(call.action)
      .run(call.args as never, context)
      .catch((cause: unknown) => {
        throw new Error(`"${title}" failed at the stage ${stage}: ${messageOf(cause)}`, { cause });
      });
    stages.push({ step: title, stage, outcome });
    await after?.({ step: title, stage, outcome });
  };

  for (const step of plan.steps) {
    const { gate, undo } = step;
    if (gate) {
      const now = await registry()
        .probe(gate.probe)
        .run(gate.args as never, cluster);
      requirePassed([...now.checks, ...compareFacts(gate.facts, now.facts)]);
    }
    await take(step, 'run', step);
    if (!step.once) await take(step, 'repeat', step);
    if (typeof undo !== 'object') continue;
    await take(step, 'undo', undo);
    if (!undo.once) await take(step, 'repeat-undo', undo);
    await take(step, 'run-again', step);
  }
  for (const step of plan.always) await take(step, 'clean-up', step);
  return { effects: plan.effects, stages };
}

function requirePassed(checks: Check[]): void {
  const failed = checks.filter(({ status }) => status === 'fail');
  if (failed.length > 0) throw new Error(toPlainText(sections(failed.map(describeCheck))));
}

const contextFor = ({ members, once }: Call, cluster: Cluster, plan: Plan, resumed: boolean): ActionContext => ({
  run: 'rehearsal',
  cluster,
  members,
  once,
  resumed,
  patient: false,
  startBy: Number.POSITIVE_INFINITY,
  approvedUntil: Number.POSITIVE_INFINITY,
  signal: new AbortController().signal,
  isCancelled: () => false,
  isPaused: async () => false,
  attachment: async (digest) => plan.attachments?.find((each) => each.digest === digest)?.table as Table,
  progress() {},
  log() {},
  async confirmCurrent() {},
  async recordMembership() {},
  async announce() {},
});
