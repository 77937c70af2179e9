/** The audit trail's filters and receipts' heads, as people type them in Slack and on the command line. */

import { DateTime } from 'luxon';
import type { AuditFilter, AuditStore, Head } from '../../adapters/audit/store.js';
import type { Registry } from '../../runbooks/registry.js';
import { pick, UsageError } from '../../runbooks/resolve.js';
import { FINAL_STATES } from '../../workflows/contract/run.js';
import { describeMoment, parsePastMoment } from '../../workflows/policy/moment.js';

export const FILTERS = ['run', 'person', 'runbook', 'outcome', 'since', 'until', 'quarter', 'before'] as const;

export type TypedFilter = Partial<Record<(typeof FILTERS)[number], string | number>>;

/** `zone` is the one in which a time is meant that names none. */
export async function readFilter(
  audit: AuditStore,
  registry: () => Registry,
  typed: TypedFilter,
  zone: string,
): Promise<AuditFilter> {
  const read = <Value>(name: keyof TypedFilter, parse: (text: string) => Value): Value | undefined =>
    typed[name] === undefined ? undefined : parse(String(typed[name]).trim());
  if (typed.quarter !== undefined && (typed.since ?? typed.until) !== undefined)
    throw new UsageError('Give either a quarter, or since and until.');
  const filter: AuditFilter = {
    run: read('run', (text) => text.toLowerCase()),
    person: read('person', (text) => text.replace(/^@/, '')),
    runbook: await read('runbook', async (text) => {
      // A team's runbook may have left the config since.
      const runbook = text.toLowerCase();
      return (await audit.find({ runbook, limit: 1 })).length > 0 ? runbook : registry().pick(text).name;
    }),
    outcome: read('outcome', (text) => pick('outcome', text, FINAL_STATES)),
    since: read('since', (text) => readPeriod('since', text, zone).since),
    until: read('until', (text) => readPeriod('until', text, zone).until),
    before: read('before', readNumber),
    ...read('quarter', readQuarter),
  };
  const { person, since, until } = filter;
  if (since && until && since > until)
    throw new UsageError(`The period ends before it begins. ${describePeriod(filter, zone)}`);
  // A misspelt name would otherwise read as someone who did nothing.
  if (
    person !== undefined &&
    !/^[UW][A-Z0-9_]{6,}$/.test(person) &&
    (await audit.find({ person, limit: 1 })).length === 0
  )
    throw new UsageError(`Nobody in the audit trail is called "${person}". Give their full name, or their Slack ID.`);
  return filter;
}

function readNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new UsageError(`before=${text}: expected a record's number.`);
  return Number(text);
}

type Period = Required<Pick<AuditFilter, 'since' | 'until'>>;

const periodOf = (start: DateTime, unit: 'day' | 'quarter' | 'millisecond'): Period => ({
  since: start.toJSDate().toISOString(),
  until: start.endOf(unit).toJSDate().toISOString(),
});

/** A date stands for its whole day. */
function readPeriod(name: string, text: string, zone: string): Period {
  const time = DateTime.fromISO(text.toUpperCase().replace(' ', 'T'), { zone });
  if (/^\d{4}-\d\d-\d\d/.test(text) && time.isValid) return periodOf(time, text.length === 10 ? 'day' : 'millisecond');
  if (/^(today|yesterday)$/i.test(text))
    return periodOf(
      DateTime.now()
        .setZone(zone)
        .minus({ days: Number(/^y/i.test(text)) })
        .startOf('day'),
      'day',
    );
  if (!/^\d{4}-\d\d-\d\d$|^\d+[./]\d+[./]/.test(text))
    return periodOf(DateTime.fromISO(parsePastMoment(name, text, zone, Date.now())), 'millisecond');
  throw new UsageError(
    `"${text}" is not a date such as 2026-10-01, or a time such as 09:00 or 2026-10-01T09:00+02:00.`,
  );
}

/** So that nobody has to guess in which zone their times were read. */
export function describePeriod({ since, until }: AuditFilter, zone: string): string {
  const ends = [
    since && `From ${describeMoment({ at: since, zone })}.`,
    until && `Up to ${describeMoment({ at: until, zone })}.`,
  ];
  return ends.filter(Boolean).join(' ');
}

/** In UTC, so that quarters which different people export leave no gap. */
function readQuarter(text: string): Period {
  const [, year, quarter] = /^(\d{4})[- ]?q([1-4])$/i.exec(text) ?? [];
  if (!year) throw new UsageError(`"${text}" is not a quarter such as 2026-Q4.`);
  return periodOf(DateTime.utc(Number(year), Number(quarter) * 3 - 2), 'quarter');
}

export function readHead(typed: string): Head {
  const [, seq, hash] = /^`?([1-9]\d{0,14}):([0-9a-f]{64})`?$/.exec(typed.trim().toLowerCase()) ?? [];
  if (!hash)
    throw new UsageError(`"${typed}" is not a head as a receipt shows it: a number, a colon and 64 hex digits.`);
  return { seq: Number(seq), hash };
}
