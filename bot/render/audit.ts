import type { KnownBlock } from '@slack/types';
import type { AuditRecord, Verification } from '../../adapters/audit/store.js';
import { count } from '../../adapters/units.js';
import { code, context, shorten, text, titled, when } from './blocks.js';

/** Of a program's output. The record has more. */
const OUTPUT_LINES = 5;

export const renderUnreviewed = (records: AuditRecord[]): KnownBlock[] =>
  titled(
    '🚨 Break-glass runs that nobody has reviewed',
    records.map(({ at, run = '', summary }) => `${code(run)} ${when(at)} · ${text(summary)}`),
  );

export function describeVerification({ intact, records, head, problem }: Verification, receipts: number): string {
  if (!intact) return `The audit trail is broken. ${problem}`;
  const matched = receipts > 0 ? ` It agrees with ${count(receipts, 'receipt')}.` : '';
  return `The audit trail is intact: ${count(records, 'record')}, head ${records}:${head}.${matched}`;
}

export function renderAudit(records: AuditRecord[], olderCommand?: string, period?: string): KnownBlock[] {
  const lines = records.map(({ seq, at, run, cluster, runbook, summary }) =>
    [`${seq}.`, when(at), cluster && text(cluster), runbook && text(runbook), run && code(run), '·', text(summary)]
      .filter(Boolean)
      .join(' '),
  );
  return [
    ...titled('Audit trail', [period && text(period), ...(lines.length > 0 ? lines : ['There are no records.'])]),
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
