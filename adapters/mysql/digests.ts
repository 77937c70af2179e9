/** What statements cost, from the counters of performance_schema. */

import { STATEMENT_LENGTH } from '../live-session.js';
import { FIGURES, type Meter, type StatementCost, sumByStatement } from '../statement-cost.js';
import { queryOne, type Reader } from './connection.js';
import { maskLiterals } from './mask.js';

type Counted = Record<(typeof FIGURES)[number], string> & { id: string; db: string | null; text: string | null };

const figures = (calls: string, time: string): string => `${calls} AS calls, ${time} / 1e9 AS ms,
  sum_rows_examined AS rowsExamined, sum_rows_sent + sum_rows_affected AS rowsReturned, sum_no_index_used AS scans`;

/** Executions of a prepared statement are counted apart, and have no digest. */
const countersSql = (length: number): string => `
  SELECT CONCAT_WS(' ', schema_name, digest) AS id, schema_name AS db, LEFT(digest_text, ${length}) AS text,
    ${figures('count_star', 'sum_timer_wait')}
  FROM performance_schema.events_statements_summary_by_digest
  UNION ALL
  SELECT CONCAT(owner_thread_id, ':', statement_id), NULL, LEFT(sql_text, ${length}), ${figures('count_execute', 'sum_timer_execute')}
  FROM performance_schema.prepared_statements_instances WHERE count_execute > 0`;

/** Monitoring, dbabot's own included. */
const LOOKS_AT_SERVER = /performance_schema|information_schema|^SET SESSION/i;

export async function startDigestMeter(reader: Reader): Promise<Meter> {
  const { counts } = await queryOne<{ counts: number }>(
    reader,
    `SELECT @@performance_schema_digests_size <> 0 AND enabled = 'YES' AS counts
     FROM performance_schema.setup_consumers WHERE name = 'statements_digest'`,
  );
  if (!counts)
    throw new Error(
      `${reader.member} counts no statements. Enable its consumer statements_digest, with a performance_schema_digests_size above 0.`,
    );
  const before = new Map((await reader.query<Counted>(countersSql(0))).map((row) => [row.id, row]));
  return async () => {
    const costs = (await reader.query<Counted>(countersSql(STATEMENT_LENGTH))).map((row) => {
      const earlier = before.get(row.id);
      // Someone may have reset the counters meanwhile.
      const base = earlier && Number(earlier.calls) <= Number(row.calls) ? earlier : undefined;
      const grown = FIGURES.map((figure) => [figure, Number(row[figure]) - Number(base?.[figure] ?? 0)]);
      return { db: row.db ?? undefined, statement: row.text ?? '', ...Object.fromEntries(grown) } as StatementCost;
    });
    const ran = costs.filter(({ calls, statement }) => calls > 0 && !LOOKS_AT_SERVER.test(statement));
    const lost = ran.find(({ statement }) => statement === '');
    return {
      costs: sumByStatement(
        ran.map((cost) => ({ ...cost, statement: maskLiterals(cost.statement) || 'Statements without a digest' })),
      ),
      notes: lost
        ? [
            `The digest table of ${reader.member} is full. Truncate performance_schema.events_statements_summary_by_digest there.`,
          ]
        : [],
    };
  };
}
