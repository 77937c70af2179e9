/** Finds out what a change does and costs, on a scratch server. */

import { LRUCache } from 'lru-cache';
import { readEngine } from '../../../adapters/mysql/columns.js';
import type { Reader, Readers } from '../../../adapters/mysql/connection.js';
import { referencedIn } from '../../../adapters/mysql/schema/clauses.js';
import { nameOfTable, type Table } from '../../../adapters/mysql/schema/indexes.js';
import { readReferrers, readTableState } from '../../../adapters/mysql/schema/table-state.js';
import { Rehearsal, type Subject, type Trial } from '../../../adapters/mysql/schema/trial.js';
import { scratchMysql } from '../../../adapters/mysql/scratch-server.js';
import { readVariables } from '../../../adapters/mysql/settings.js';
import { readGeneralTablespaces } from '../../../adapters/mysql/tablespaces.js';
import { withScratch } from '../../../adapters/scratch.js';
import { digest } from '../../../adapters/signer.js';
import { withDataReaders } from '../lib/data-account.js';

const LIMIT_MS = 5 * 60_000;
const RULES = ['sql_require_primary_key', 'innodb_strict_mode'];
/** What else decides how a definition is read. */
const DEFAULTS = ['version', 'collation_server', 'explicit_defaults_for_timestamp', 'innodb_default_row_format'];

/** So the shards of a fleet need one scratch server between them. */
const trials = new LRUCache<string, Trial, () => Promise<Trial>>({
  max: 50,
  ttl: 10 * 60_000,
  ignoreFetchAbort: true,
  fetchMethod: (_key, _stale, { context: run }) => run(),
});

/** On the table as this member has it. */
export async function tryOut(of: Table, change: string, member: string, readers: Readers): Promise<Trial> {
  const [{ cluster }, like] = [readers, await readers.of(member)];
  const subject = await withDataReaders(cluster, async (data) => readSubject(of, change, await data.of(member), like));
  // Under the cluster's own name, the holder of its lock would take this server for a leftover.
  const run = async (): Promise<Trial> =>
    withScratch(
      { ...cluster, name: `${cluster.name}.trial` },
      await scratchMysql(cluster, like, {}),
      AbortSignal.timeout(LIMIT_MS),
      (server) => new Rehearsal(server, subject).run(),
    );
  return trials.forceFetch(digest([subject, cluster.programs, await readVariables(like, DEFAULTS)]), { context: run });
}

async function readSubject(of: Table, change: string, data: Reader, like: Reader): Promise<Subject> {
  const definitionOf = async (table: Table): Promise<string> =>
    (await readTableState(data, table)).definition.replace(/^(\).*?) AUTO_INCREMENT=\d+/m, '$1');
  const definition = await definitionOf(of);
  const tied = [...referencedIn(`${definition} ${change}`, of.db), ...(await readReferrers(data, of))];
  const related: Subject['related'] = [];
  for (const [name, { db, table }] of new Map(tied.map((each) => [nameOfTable(each), each])))
    if (name !== nameOfTable(of) && (await readEngine(data, db, table)))
      related.push({ db, table, definition: await definitionOf({ db, table }) });
  const [tablespaces, rules] = [await readGeneralTablespaces(like), await readVariables(like, RULES)];
  return { db: of.db, table: of.table, change, definition, related, tablespaces, rules };
}
