import type { KnownBlock } from '@slack/types';
import type { Report, Trouble } from '../../runbooks/reports/types.js';
import { describeFreeze, type Freeze } from '../../workflows/policy/freezes.js';
import { code, header, type Line, sections, text } from './blocks.js';
import { describeMembers } from './members.js';
import type { NextSteps } from './next-steps.js';

export const describeCause = ({ seen = '', remedy = '', rowKey }: Trouble): Line[] => [
  `${text(seen.replace(/^\p{Ll}(?=\p{Ll}+ )/u, (first) => first.toUpperCase()).replace(/\.$/, ''))}. ${text(remedy)}`.trimEnd(),
  rowKey !== undefined && `The key is ${code(rowKey || ' ')}.`,
];

export const iconOf = ({ status }: Trouble): string => (status === 'fail' ? '🔴' : '🟠');

/** Trouble first. */
export function renderStatus(
  { title, members, proxies = [], problems, busyWith }: Report,
  next: NextSteps,
  freeze?: Freeze,
): KnownBlock[] {
  return [
    header(title),
    ...problems.flatMap((trouble) => [
      ...sections([`${iconOf(trouble)} *${text(trouble.headline)}*`, ...describeCause(trouble)]),
      ...next.below(trouble.next),
    ]),
    ...sections([
      problems.length === 0 && '✅ All is well.',
      busyWith && `▶️ Run ${code(busyWith)} holds the lock.`,
      freeze && `🧊 ${text(describeFreeze(freeze))}`,
    ]),
    ...sections(describeMembers([...members, ...proxies])),
  ];
}
