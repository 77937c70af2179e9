/** What a comparison has found, for its receipt. */

import { count } from '../../../adapters/units.js';
import type { Outcome } from '../plan.js';
import { some } from '../words.js';

/** A table that differs in this many places needs a rebuild, wherever the rest are. */
export const MOST_DIFFERENCES = 100;
const TABLES_SHOWN = 10;

export class Tally {
  tables = 0;
  rows = 0;
  /** By table and member, where it differs. */
  private readonly differing = new Map<string, string[]>();
  private readonly unsettled: string[] = [];

  constructor(private readonly nouns: { table: string; row: string }) {}

  differs(table: string, member: string, where: string): void {
    const subject = `${table} differs on ${member}`;
    this.differing.get(subject)?.push(where) ?? this.differing.set(subject, [where]);
  }

  leftOut(what: string): void {
    this.unsettled.push(what);
  }

  outcome(scope: string): Outcome {
    const text = `${count(this.tables, this.nouns.table)} with ${count(this.rows, this.nouns.row)}`;
    const subjects = [...this.differing.keys()];
    const figures = [
      { label: `Compared in ${scope}`, text, value: this.rows },
      ...[...this.differing]
        .slice(0, TABLES_SHOWN)
        .map(([label, places]) => ({ label, text: some(places, 10), value: places.length })),
      ...(subjects.length > TABLES_SHOWN ? [{ label: 'Also', text: some(subjects.slice(TABLES_SHOWN), 30) }] : []),
      ...(this.unsettled.length > 0 ? [{ label: 'Not compared', text: some(this.unsettled) }] : []),
    ];
    if (subjects.length > 0) return { summary: `${some(subjects, 3)}.`, figures, endsAs: 'partial' };
    if (this.unsettled.length > 0)
      return { summary: `Some of ${scope} could not be compared.`, figures, endsAs: 'partial' };
    return { summary: `Every member has the same in ${scope}.`, figures };
  }
}
