import type { KnownBlock } from '@slack/types';
import { count } from '../../adapters/units.js';
import { inBrief } from '../../runbooks/kit/checks.js';
import type { Check } from '../../runbooks/kit/plan.js';
import type { ClusterSummary } from '../../runbooks/reports/types.js';
import { code, header, text, titled, when } from './blocks.js';

export const isSound = ({ problems }: ClusterSummary): boolean => problems.length === 0;

export const briefly = (check: Check): string => text(inBrief(check));

export const withPrimaries = ({ cluster, primaries }: ClusterSummary): string =>
  text(`${cluster} (${primaries.join(', ')})`);

export function renderReadiness(clusters: ClusterSummary[]): KnownBlock[] {
  const idle = clusters.filter(({ busyWith }) => !busyWith);
  const ready = idle.filter(isSound);
  return [
    header(`Readiness: ${ready.length} of ${count(clusters.length, 'cluster')} could switch over now`),
    ...titled(
      'Could not switch over',
      idle.flatMap(({ cluster, problems, moreProblems }) => [
        problems.length > 0 && `🔴 *${text(cluster)}*`,
        ...problems.map((check) => `      ${briefly(check)} ${text(check.remedy ?? '')}`.trimEnd()),
        moreProblems > 0 && `      And ${moreProblems} more.`,
      ]),
    ),
    ...titled(
      'Primary changed outside dbabot',
      clusters.flatMap(({ cluster, moves = [] }) =>
        moves.map(
          ({ from, to, noticedAt }) =>
            `⚠️ *${text(cluster)}*: ${text(`${from.join(', ')} → ${to.join(', ')}`)}, noticed ${when(noticedAt)}`,
        ),
      ),
    ),
    ...titled(
      'Being changed',
      clusters.map(({ cluster, busyWith }) => busyWith && `▶️ *${text(cluster)}*, by run ${code(busyWith)}`),
    ),
    ...titled('Ready, with their primaries', [ready.map(withPrimaries).join(', ')]),
  ];
}
