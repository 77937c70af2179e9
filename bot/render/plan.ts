import type { KnownBlock } from '@slack/types';
import { headlineOf } from '../../runbooks/kit/checks.js';
import type { Check, Plan, Progress, Step } from '../../runbooks/kit/plan.js';
import type { StepView } from '../../workflows/contract/run.js';
import { code, context, fixedWidth, header, sections, text, titled } from './blocks.js';

export function describeCheck(check: Check): string {
  const { status, detail, expected = '', seen = '', remedy = '' } = check;
  const heading = `${status === 'fail' ? '❌' : '⚠️'} *${text(headlineOf(check))}*`;
  return `${heading}\n${text(`${detail ?? `Found: ${seen.replace(/\.$/, '')}. Expected: ${expected}.`} ${remedy}`)}`.trimEnd();
}

const having = (plan: Plan, status: Check['status']): Check[] => plan.checks.filter((check) => check.status === status);

export const renderDiff = ({ diff = [] }: Plan): KnownBlock[] => titled('Before and after', diff.map(fixedWidth));

/** What an approver has to know. */
export function renderProposal(plan: Plan): KnownBlock[] {
  return [
    ...titled(
      'What will happen',
      plan.effects.map((effect) => `• ${text(effect)}`),
    ),
    ...renderDiff(plan),
    ...sections(
      (plan.attachments ?? []).map(
        ({ name, title }) => `${text(title)}: ${code(name)}, in the thread of the run's card.`,
      ),
    ),
    ...sections([`*Risk:* ${text(plan.risk)}`, `*Undo:* ${text(plan.reversal)}`]),
    ...sections(having(plan, 'warn').map(describeCheck)),
  ];
}

const STEP_ICONS: Record<StepView['status'], string> = {
  pending: '▫️',
  running: '▶️',
  done: '✅',
  failed: '❌',
  interrupted: '⏹️',
  undoing: '◀️',
  undone: '↩️',
};

const STEP_NOTES: Partial<Record<StepView['status'], string>> = {
  failed: 'failed',
  interrupted: 'interrupted',
  undoing: 'being undone',
  undone: 'undone',
};

export function describeSteps(steps: Step[], views: StepView[], progress?: Progress): string[] {
  const started = views.some(({ status }) => status !== 'pending');
  return steps.flatMap((step, index) => {
    const status = views[index]?.status ?? 'pending';
    const ahead = status === 'pending';
    const notes = [
      ahead && index > 0 && step.gate && 'needs another approval',
      ahead && step.undo === 'point-of-no-return' && 'point of no return',
      status === 'undone' && step.undoneAs ? text(step.undoneAs) : STEP_NOTES[status],
    ].filter(Boolean);
    const line = `${started ? STEP_ICONS[status] : `${index + 1}.`} ${text(step.title)}${notes.length > 0 ? ` _(${notes.join(', ')})_` : ''}`;
    return progress && (status === 'running' || status === 'undoing') ? [line, ...describeProgress(progress)] : [line];
  });
}

function describeProgress({ text: words, waiting, fraction, stages = [] }: Progress): string[] {
  const filled = Math.round(Math.min(1, Math.max(0, fraction ?? 0)) * 10);
  const bar = fraction === undefined ? '' : `${'█'.repeat(filled)}${'░'.repeat(10 - filled)} `;
  return [`      ${bar}${waiting ? 'waiting: ' : ''}${text(words)}`, ...stages.flatMap(describeProgress)];
}

/** A line for each title, with the members that passed it. */
export function describePassed(checks: Check[]): string[] {
  const passed = new Map<string, string[]>();
  for (const { title, member } of checks.filter(({ status }) => status === 'pass'))
    passed.set(title, [...(passed.get(title) ?? []), ...(member ? [member] : [])]);
  return [...passed].map(
    ([title, members]) => `✓ ${text(members.length > 0 ? `${title}: ${members.join(', ')}` : title)}`,
  );
}

export function renderPlanDetails(plan: Plan): KnownBlock[] {
  const undos = plan.steps.flatMap(({ undo }, index) =>
    typeof undo === 'object' ? [`Step ${index + 1}: ${text(undo.title)}`] : [],
  );
  return [
    ...titled('Checks passed', describePassed(plan.checks)),
    ...titled('If it has to be undone', undos),
    ...titled(
      'At the end, whatever happens',
      plan.always.map(({ title }) => `• ${text(title)}`),
    ),
  ];
}

export function renderPlanPreview(plan: Plan): KnownBlock[] {
  const failed = having(plan, 'fail');
  const top = [
    header(`Plan: ${plan.title}`),
    context('This is only a plan. Nothing was changed, and no run was started.'),
  ];
  if (failed.length > 0) return [...top, ...titled('It would be refused', failed.map(describeCheck))];
  if (plan.steps.length === 0) return [...top, ...titled('There is nothing to do', plan.effects.map(text))];
  return [
    ...top,
    ...renderProposal(plan),
    ...titled('Steps', describeSteps(plan.steps, [])),
    ...renderPlanDetails(plan),
  ];
}
