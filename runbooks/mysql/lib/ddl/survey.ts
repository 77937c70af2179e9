/** A table as each member has it, before DDL is sent through the primary. */

import { readEngine } from '../../../../adapters/mysql/columns.js';
import type { Reader, Readers } from '../../../../adapters/mysql/connection.js';
import { readTableNames, SYSTEM_DATABASES } from '../../../../adapters/mysql/databases.js';
import { nameOfTable, type Table } from '../../../../adapters/mysql/schema/indexes.js';
import { readTableState, type TableState } from '../../../../adapters/mysql/schema/table-state.js';
import { anyFailed, type Findings, must, probed } from '../../../kit/checks.js';
import { didYouMean } from '../../../kit/nearest.js';
import type { Check } from '../../../kit/plan.js';
import { withDataReaders } from '../data-account.js';
import { type Destination, surveyDestination } from '../load/destination.js';
import { checkAllLeftOut } from '../switchover/live-checks.js';

export interface Standing {
  destination: Destination;
  /** By member, the primary first. A delayed replica is not among them, since it may be in any earlier state. */
  states: Map<string, TableState>;
}

export async function surveyStanding(
  { without, ...table }: Table & { without: string[] },
  privileges: string[],
  readers: Readers,
): Promise<Findings & { standing?: Standing }> {
  const { destination, checks, facts } = await surveyDestination(readers, without, privileges);
  checks.push(...(await checkAllLeftOut(readers, without)));
  if (!destination) return { checks, facts };
  const [{ primary, replicas }, states] = [destination.paced, new Map<string, TableState>()];
  await withDataReaders(readers.cluster, async (data) => {
    checks.push(await checkTable(await data.of(primary), table));
    for (const member of anyFailed(checks) ? [] : [primary, ...replicas]) {
      const read = async (): Promise<Check[]> => {
        states.set(member, await readTableState(await data.of(member), table));
        return [];
      };
      checks.push(...(await probed('It has the table', member, read)));
    }
  });
  return { checks, facts, standing: anyFailed(checks) ? undefined : { destination, states } };
}

async function checkTable(reader: Reader, of: Table): Promise<Check> {
  const isOwn = SYSTEM_DATABASES.includes(of.db.toLowerCase());
  const exists = !isOwn && (await readEngine(reader, of.db, of.table)) !== undefined;
  const hint = !exists && !isOwn && didYouMean(of.table, await readTableNames(reader, of.db));
  return must('The table exists', reader.member, exists, {
    problem: 'The table does not exist',
    expected: 'a table of an application',
    seen: isOwn ? `${of.db} is the server's own` : `no table ${nameOfTable(of)}`,
    remedy: `Correct table=.${hint || ''}`,
  });
}
