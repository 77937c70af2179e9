/** Ties the plan of a team's runbook to the version of its file. */

import { basename } from 'node:path';
import { must } from '../kit/checks.js';
import type { Call, Check, Facts, Plan } from '../kit/plan.js';
import type { Runbook, RunbookFile } from '../kit/runbook.js';
import { namesOf } from '../kit/words.js';

const STAMPED = /^([^@/]+)@(\w+)\/(.+)$/s;

/** Of the name of an action or a probe. */
export function readStamp(stamped: string): { runbook: string; digest: string; name: string } | undefined {
  const [, runbook, digest = '', name = ''] = STAMPED.exec(stamped) ?? [];
  return runbook === undefined ? undefined : { runbook, digest, name };
}

export const versionFact = (runbook: string, digest: string): Facts => ({
  [`The file of ${runbook}`]: `version ${digest}`,
});

export function checkLoaded({ path, digest, readDigest }: RunbookFile): Check {
  const now = readDigest();
  return must("The worker has loaded the runbook's file as it is", undefined, now === digest, {
    problem: "The worker has an older version of the runbook's file",
    expected: `version ${digest}`,
    seen: `${basename(path)} is version ${now} now`,
    remedy: 'Restart the bot and the workers, or send them SIGHUP, and ask again.',
  });
}

/** An undo that dbabot itself can carry out is left unstamped, so that it still works after the file has changed. */
export function stamp(plan: Plan, { name, actions, probes }: Runbook, file: RunbookFile): Plan {
  const stamped = (inner: string): string => `${name}@${file.digest}/${inner}`;
  const ifOwn = (inner: string, own: { name: string }[]): string =>
    namesOf(own).includes(inner) ? stamped(inner) : inner;
  const undoing = <Each extends Call>(call: Each): Each => ({ ...call, action: ifOwn(call.action, actions) });
  return {
    ...plan,
    steps: plan.steps.map(({ gate, ...step }) => ({
      ...step,
      action: stamped(step.action),
      undo: step.undo && typeof step.undo === 'object' ? undoing(step.undo) : step.undo,
      gate: gate && {
        ...gate,
        probe: stamped(gate.probe),
        facts: { ...gate.facts, ...versionFact(name, file.digest) },
      },
    })),
    always: plan.always.map(undoing),
    retryGate: plan.retryGate && { ...plan.retryGate, probe: ifOwn(plan.retryGate.probe, probes) },
  };
}
