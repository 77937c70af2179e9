import { type SelectQueryBuilder, sql } from 'kysely';
import type { AuditRow } from './record.js';

export type Selection = SelectQueryBuilder<{ audit_records: AuditRow }, 'audit_records', object>;

export interface AuditFilter {
  run?: string;
  runs?: string[];
  clusters?: string[];
  kinds?: string[];
  /** Only records with a lower sequence number. */
  before?: number;
  after?: number;
  /** The actor's ID, or their name in any letter case. */
  person?: string;
  runbook?: string;
  /** Only the records of runs that ended in this state. */
  outcome?: string;
  /** ISO times in UTC, both included. */
  since?: string;
  until?: string;
}

/** No index serves these, so a query with one of them may have to read every record. */
export const isUnindexed = ({ person, runbook, outcome, since, until }: AuditFilter): boolean =>
  (person ?? runbook ?? outcome ?? since ?? until) !== undefined;

export function matching(records: Selection, filter: AuditFilter): Selection {
  const { run, runs, clusters, kinds, before, after, person, runbook, outcome, since, until } = filter;
  let query = records;
  if (run !== undefined) query = query.where('run', '=', run);
  if (runs) query = query.where('run', 'in', runs);
  if (clusters) query = query.where('cluster', 'in', clusters);
  // With runs, the function keeps the planner on their index.
  if (kinds) query = query.where((eb) => eb(runs ? eb.fn<string>('lower', ['kind']) : 'kind', 'in', kinds));
  if (before !== undefined) query = query.where('seq', '<', before);
  if (after !== undefined) query = query.where('seq', '>', after);
  if (runbook !== undefined) query = query.where('runbook', '=', runbook);
  if (since !== undefined) query = query.where('at', '>=', since);
  if (until !== undefined) query = query.where('at', '<=', until);
  if (person !== undefined)
    query = query.where((eb) =>
      eb.or([eb('actor_id', '=', person), eb(eb.fn('lower', ['actor_name']), '=', eb.fn('lower', [eb.val(person)]))]),
    );
  if (outcome === undefined) return query;
  // Each run is looked up once, not once for each of its records. An ending's summary begins with its state.
  const candidates = query.select('run').distinct().as('runs');
  return query.where('run', 'in', (eb) =>
    eb
      .selectFrom(candidates)
      .select('runs.run')
      .where(({ exists, selectFrom }) =>
        exists(
          selectFrom('audit_records as ending')
            .select('ending.seq')
            .whereRef('ending.run', '=', 'runs.run')
            // The function keeps the planner on the index by run. The one by kind would read every ending for each run.
            .where((it) => it(it.fn('lower', ['ending.kind']), '=', 'finished'))
            .where((it) => it.or([it('ending.summary', '=', outcome), it('ending.summary', 'like', `${outcome}:%`)])),
        ),
      ),
  );
}

/** The range lets the index of endings serve: a semicolon is what follows the colon. */
export const endingsIn = (records: Selection, outcome: string): Selection =>
  records
    .where('kind', '=', sql.lit('finished'))
    .where('summary', '>=', outcome)
    .where('summary', '<', `${outcome};`)
    .where((it) => it.or([it('summary', '=', outcome), it('summary', '>=', `${outcome}:`)]));
