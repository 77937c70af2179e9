/** The steps of a YAML runbook that are no statements. */

import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../adapters/units.js';
import { type Action, defineAction } from '../kit/action.js';
import { programOutput } from '../kit/hooks.js';
import { testCondition } from './condition.js';
import { bindingsOf, showValue, type Values } from './dialect.js';
import type { Condition, Written } from './written.js';

const WAIT_POLL_MS = 1000;

export interface ProgramRun {
  run: string[];
  member: string;
  values: Values;
  timeoutMs: number;
}

export interface Waiting extends Omit<ProgramRun, 'run'> {
  /** As JSON, since the order of a command's keys counts. */
  condition: string;
}

/** A path is relative to the runbook's file. A bare name is looked for in PATH. */
export const pathOf = (program: string, { folder }: Written): string =>
  program.includes('/') ? resolve(folder, program) : program;

export const programAction = (written: Written): Action<ProgramRun> =>
  defineAction('program', async ({ run: [program = '', ...words], member, values, timeoutMs }, context) => {
    const variables = Object.entries(bindingsOf(written, values)).map(([name, value]) => [
      `PARAM_${name.toUpperCase().replaceAll('-', '_')}`,
      value === undefined ? '' : showValue(value),
    ]);
    const command = { command: [pathOf(program, written), ...words], folder: written.folder, timeoutMs, env: {} };
    await programOutput(command, { hook: written.name, member, variables: Object.fromEntries(variables) }, context);
    return { summary: `${program} succeeded for ${member}.` };
  });

export const waitAction = (written: Written): Action<Waiting> =>
  defineAction('wait', async ({ member, values, timeoutMs, ...args }, { cluster, progress, signal }) => {
    const condition = JSON.parse(args.condition) as Condition;
    for (const deadline = performance.now() + timeoutMs; ; await sleep(WAIT_POLL_MS, undefined, { signal })) {
      const { holds, seen } = await testCondition(condition, bindingsOf(written, values), member, cluster);
      if (holds) return { summary: `${member} gives ${seen}.` };
      const text = `${member} gives ${seen}, and not ${condition.expect}`;
      if (performance.now() > deadline) throw new Error(`After ${formatDuration(timeoutMs)}, ${text}.`);
      progress({ text, waiting: true });
    }
  });
