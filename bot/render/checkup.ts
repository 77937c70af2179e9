import type { KnownBlock } from '@slack/types';
import { count } from '../../adapters/units.js';
import type { Checkup, Diff, Finding } from '../../runbooks/reports/types.js';
import { commandOf } from '../../workflows/contract/request.js';
import { code, context, header, sections, shorten, text, titled } from './blocks.js';
import { NextSteps } from './next-steps.js';

const ICONS: Record<Finding['severity'], string> = { critical: '🔴', warning: '🟠', advice: '💡' };
const LONGEST_VALUE = 200;

/** The button holds the command that one could type instead, and is allowed no more than that. */
function renderFinding(
  { rule, severity, subject, evidence, remedy, fix }: Finding,
  { cluster, slash, next }: { cluster: string; slash: string; next?: NextSteps },
): KnownBlock[] {
  const command = fix && commandOf({ ...fix, cluster });
  const blocks = sections([
    `${ICONS[severity]} *${severity}: ${text(rule)}* · ${text(subject)}`,
    `${text(evidence)} ${text(remedy)}`,
    command && code(`${slash} ${command}`),
  ]);
  if (!fix || !next) return blocks;
  return [
    ...blocks,
    ...next.below([{ ...fix, label: `Start ${fix.runbook}`, params: { ...fix.params, reason: `checkup: ${rule}` } }]),
  ];
}

export function renderCheckup(
  { cluster, findings, omitted, notChecked, passed, silenced }: Checkup,
  slash: string,
  { buttons = true } = {},
): KnownBlock[] {
  const total = findings.length + Object.values(omitted).reduce((sum, amount) => sum + amount, 0);
  const next = buttons ? new NextSteps(cluster) : undefined;
  const unseen = new Map<string, string[]>();
  for (const { rule, subject, why } of notChecked) {
    const key = `${subject}: ${why.replace(/\.$/, '')}`;
    unseen.set(key, [...(unseen.get(key) ?? []), rule]);
  }
  return [
    header(`Checkup of ${cluster}: ${count(total, 'finding')}`),
    // First, so that a long list of findings never hides it.
    ...titled(
      'Not checked',
      [...unseen].map(([cause, rules]) => `❔ ${text(cause)} (${text(rules.join(', '))})`),
    ),
    ...findings.flatMap((finding) => renderFinding(finding, { cluster, slash, next })),
    ...sections(
      Object.entries(omitted).map(
        ([rule, amount]) =>
          `And ${amount.toLocaleString('en-US')} more of ${text(rule)}, which ${code(`dbabot checkup ${cluster} --json`)} lists.`,
      ),
    ),
    ...(passed.length > 0 ? [context(`Passed: ${text(passed.join(', '))}`)] : []),
    ...(silenced.length > 0 ? [context(`Silenced: ${text(silenced.join(', '))}`)] : []),
  ];
}

export function renderDiff({ sides, differences }: Diff): KnownBlock[] {
  const shown = (value: string | null): string => code(shorten(value || "''", LONGEST_VALUE));
  const line = ({ name, values }: Diff['differences'][number]): string =>
    `${text(name)}: ${values.flatMap((value, index) => (value === null ? [] : `${text(sides[index] ?? '')} ${shown(value)}`)).join(', ')}`;
  const lacking = differences.filter(({ values }) => values.includes(null));
  return [
    header(`${count(differences.length, 'difference')} between ${sides.join(', ')}`),
    ...titled('Changed', differences.filter((each) => !lacking.includes(each)).map(line)),
    ...titled(
      `New, since ${text(sides[0] ?? '')} lacks them`,
      lacking.filter(({ values }) => values[0] === null).map(line),
    ),
    ...titled('Gone', lacking.filter(({ values }) => values[0] !== null).map(line)),
    context('Identity, paths, the current role, what the server tunes itself, and secrets are left out.'),
  ];
}
