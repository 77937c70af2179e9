import type { KnownBlock } from '@slack/types';
import type { AuditRecord } from '../../adapters/audit/store.js';
import { commandOf, type Report } from '../../workflows/contract.js';
import type { RunList } from '../run-reader.js';
import type { ClusterPolicy } from '../settings.js';
import { code, context, header, sections, shorten, text, titled, when } from './blocks.js';
import { STATES } from './card.js';
import { describeMembers } from './members.js';
import { describeCheck } from './plan.js';

/** Of a program's output. The record has more. */
const OUTPUT_LINES = 5;

export const renderClusters = (clusters: ClusterPolicy[]): KnownBlock[] =>
  titled(
    'Clusters',
    clusters.map(({ name, engine, members }) => `• *${text(name)}* (${engine}): ${text(members.join(', '))}`),
  );

export const renderReport = ({ title, members, problems }: Report): KnownBlock[] => [
  header(title),
  ...sections(describeMembers(members)),
  ...sections(problems.map(describeCheck)),
];

export function renderRunList({ runs, incomplete }: RunList): KnownBlock[] {
  const lines = runs.map(
    ({ request, state }) =>
      `${STATES[state].icon} ${code(request.id)} *${state}* · ${text(commandOf(request))} · ${text(request.requester.name)}, ${when(request.requestedAt)}`,
  );
  return [
    ...titled('Runs', lines.length > 0 ? lines : ['There are none.']),
    ...(incomplete ? [context('Temporal did not answer, so open runs are not listed.')] : []),
  ];
}

export function renderAudit(records: AuditRecord[], olderCommand?: string): KnownBlock[] {
  const lines = records.map(({ seq, at, run, cluster, summary }) =>
    [`${seq}.`, when(at), cluster && text(cluster), run && code(run), '·', text(summary)].filter(Boolean).join(' '),
  );
  return [
    ...titled('Audit trail', lines.length > 0 ? lines : ['There are no records.']),
    ...(olderCommand ? [context(`Older records: ${code(olderCommand)}`)] : []),
  ];
}

/** One run's records, with the statements that each step sent. */
export function renderTimeline(records: AuditRecord[]): KnownBlock[] {
  const lines = records.flatMap(({ at, kind, summary, data }) => {
    const { statements = [] } = (data ?? {}) as {
      statements?: { member: string; sql: string; error?: string; output?: string }[];
    };
    return [
      `${when(at)} _${kind}_ ${text(summary)}`,
      ...statements.flatMap(({ member, sql, error, output = '' }) => [
        `      ${text(member)}: ${code(sql)}${error ? ` failed: ${text(error)}` : ''}`,
        ...output
          .split('\n')
          .filter((line) => line.trim())
          .slice(-OUTPUT_LINES)
          .map((line) => `            ${code(shorten(line, 200))}`),
      ]),
    ];
  });
  return titled('Audit trail', lines);
}
