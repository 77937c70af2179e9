import { count, formatDuration } from '../../adapters/units.js';
import { attach } from '../../runbooks/kit/attachments.js';
import { anyFailed, inBrief, must } from '../../runbooks/kit/checks.js';
import type { Check, Gate, Plan, Procedure, Step } from '../../runbooks/kit/plan.js';
import { refusal } from '../../runbooks/kit/runbook.js';
import { withinLimit } from '../../runbooks/kit/validate.js';
import { list } from '../../runbooks/kit/words.js';
import type { Fleet } from '../contract/request.js';

/** Open runs name these, so they keep their arguments. The worker carries them out, since they need Temporal. */
export const WAVE = 'fleet.wave';
export const SOAK = 'fleet.soak';

/** More would push the risk and the waves off the card. */
const PLANS_NAMED = 10;
/** Room for some 2,500 clusters, and still a size that Temporal takes without a warning. */
const LARGEST_PLAN_BYTES = 512 * 1024;
/** Each step carries every cluster's name into a history that Temporal ends at 50 MB. */
const LARGEST_HISTORY_BYTES = 25 * 1024 ** 2;

export interface FleetRun extends Procedure {
  id: string;
  planHash: string;
}

export interface WaveArgs {
  label: string;
  runs: FleetRun[];
  isCanary: boolean;
}

export interface SoakArgs {
  clusters: string[];
  ms: number;
}

export interface Planned {
  run: FleetRun;
  plan: Plan;
}

export function inWaves<Item>(items: Item[], size: number): Item[][] {
  const waves = items.length > 0 ? [items.slice(0, 1)] : [];
  for (let first = 1; first < items.length; first += size) waves.push(items.slice(first, first + size));
  return waves;
}

export function planFleet({ runbook, cluster: selector }: Procedure, fleet: Fleet, all: Planned[]): Plan {
  const title = `${runbook} on ${count(all.length, 'cluster')} with ${selector}`;
  const checks = notableChecks(all);
  if (anyFailed(checks)) return refusal(title, checks);
  const changing = all.filter(({ plan }) => plan.steps.length > 0);
  const idle = all.filter((each) => !changing.includes(each)).map(({ run }) => run.cluster);
  const skipped = idle.length > 0 ? [`There is nothing to do on ${list(idle)}.`] : [];
  const [canary] = changing;
  if (!canary) return { ...refusal(title, checks), effects: skipped };

  const waves = inWaves(changing, fleet.waveSize);
  if (waves.length * (fleet.soakMs ? 2 : 1) * JSON.stringify(fleet).length > LARGEST_HISTORY_BYTES) {
    const finding = {
      expected: 'fewer, with this many clusters',
      seen: count(waves.length, 'wave'),
      remedy: 'Raise wave=, or narrow the labels.',
    };
    return refusal(title, [
      must('Temporal can hold the run', undefined, false, {
        problem: 'The run would be too large for Temporal',
        ...finding,
      }),
    ]);
  }
  const laterGates = changing.some(({ plan }) => plan.steps.filter(({ gate }) => gate).length > 1);
  const covers = `This approves every gate of ${count(changing.length, 'run')}, for ${formatDuration(fleet.withinMs)}.`;
  const gate: Gate = {
    title,
    confirm: `${covers} First: ${canary.plan.steps[0]?.gate?.confirm}`,
    probe: '',
    args: null,
    facts: {},
    onRefusal: 'undo',
  };
  const whole: Plan = {
    title,
    effects: [
      ...changing.slice(0, PLANS_NAMED).map(({ plan }) => plan.title),
      ...(changing.length > PLANS_NAMED ? [`And ${changing.length - PLANS_NAMED} more, which fleet.csv has.`] : []),
      ...skipped,
      `Each cluster is checked again just before its turn. The first failure stops the fleet; runs under way finish.`,
      laterGates ? `${covers} Nobody is asked again at their later gates.` : covers,
    ],
    diff: canary.plan.diff,
    risk: `On ${canary.run.cluster}, and likewise on the others: ${canary.plan.risk}`,
    reversal: 'A run that fails undoes its own steps where it can. Clusters that are done stay done.',
    checks,
    steps: waves
      .flatMap((wave, index) => waveSteps(wave, index, index < waves.length - 1 ? fleet.soakMs : undefined))
      .flatMap((step, index) => (step && index === 0 ? { ...step, gate } : (step ?? []))),
    always: [],
    retryGate: gate,
    attachments: [
      attach('fleet.csv', "Each cluster's plan", {
        columns: ['wave', 'cluster', 'run', 'plan', 'effects', 'steps', 'gates', 'warnings', 'risk', 'undo'],
        rows: waves.flatMap((wave, index) => wave.map((planned) => [labelOf(index), ...describe(planned)])),
      }),
    ],
  };
  return withinLimit(whole, LARGEST_PLAN_BYTES);
}

const labelOf = (wave: number): string => (wave === 0 ? 'Canary' : `Wave ${wave}`);

function waveSteps(wave: Planned[], index: number, soakMs?: number): (Step | undefined)[] {
  const clusters = wave.map(({ run }) => run.cluster);
  const label = labelOf(index);
  const step = { members: [], undo: 'not-needed' as const, checkpoint: true };
  const args: WaveArgs = { label, runs: wave.map(({ run }) => run), isCanary: index === 0 };
  return [
    { ...step, title: `${label}: ${clusters.join(', ')}`, action: WAVE, args },
    soakMs === undefined
      ? undefined
      : {
          ...step,
          title: `Wait ${formatDuration(soakMs)}, then check the health of that wave`,
          action: SOAK,
          args: { clusters, ms: soakMs } satisfies SoakArgs,
        },
  ];
}

/** One for each kind of failure or warning, however many clusters have it. */
function notableChecks(all: Planned[]): Check[] {
  const kinds = new Map<string, { first: Check; clusters: Set<string> }>();
  for (const {
    run: { cluster },
    plan,
  } of all) {
    for (const check of plan.checks.filter(({ status }) => status !== 'pass')) {
      const key = `${check.status} ${check.title}`;
      const first = { ...check, member: check.member ? `${check.member} of ${cluster}` : cluster };
      const kind = kinds.get(key) ?? { first, clusters: new Set() };
      kinds.set(key, kind);
      kind.clusters.add(cluster);
    }
  }
  return [...kinds.values()].map(({ first, clusters }) => {
    const others = clusters.size > 1 && `Likewise on ${count(clusters.size - 1, 'more cluster')}.`;
    const next = first.status === 'fail' ? `To go without: except=${[...clusters]}` : 'fleet.csv has every warning.';
    return { ...first, remedy: [first.remedy, others, next].filter(Boolean).join(' ') };
  });
}

const describe = ({ run, plan }: Planned): string[] => [
  run.cluster,
  run.id,
  plan.title,
  plan.effects.join('\n'),
  plan.steps.map(({ title }) => title).join('\n'),
  plan.steps.flatMap(({ gate }) => gate?.confirm ?? []).join('\n'),
  plan.checks.flatMap((check) => (check.status === 'warn' ? inBrief(check) : [])).join('\n'),
  plan.risk,
  plan.reversal,
];
