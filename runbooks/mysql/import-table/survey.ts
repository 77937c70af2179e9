import { type Column, readColumns, readEngine } from '../../../adapters/mysql/columns.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { SYSTEM_DATABASES } from '../../../adapters/mysql/databases.js';
import { readVariables } from '../../../adapters/mysql/settings.js';
import { digest } from '../../../adapters/signer.js';
import type { Findings } from '../../kit/checks.js';
import { anyFailed, must } from '../../kit/checks.js';
import { TO_IMPORT } from '../lib/data-account.js';
import { mysqlProbe } from '../lib/engine.js';
import { type Destination, surveyDestination } from '../lib/load/destination.js';
import { explainUnusable, findFile, type ImportFile } from './file.js';

export interface SurveyArgs {
  db: string;
  table: string;
  file: string;
  without: string[];
}

export interface Found {
  destination: Destination;
  file: ImportFile;
  columns: Column[];
  allowsLocal: boolean;
}

export async function surveyTable(
  { db, table, file: path, without }: SurveyArgs,
  readers: Readers,
): Promise<Findings & { found?: Found }> {
  const { destination, checks, facts } = await surveyDestination(readers, without, TO_IMPORT);
  const file = await findFile(readers.cluster, path).catch(
    (error: unknown) => void checks.push(explainUnusable(error, readers.cluster)),
  );
  if (!destination) return { checks, facts };

  const primary = await readers.of(destination.primary.name);
  const engine = SYSTEM_DATABASES.includes(db.toLowerCase())
    ? "the server's own"
    : await readEngine(primary, db, table);
  checks.push(
    must('It is an InnoDB table', primary.member, engine === 'InnoDB', {
      problem: 'There is no such InnoDB table',
      expected: `an InnoDB table ${db}.${table}`,
      seen: engine ? `one that is ${engine}` : 'no such table',
      remedy: 'Correct table=, or create it. Only a table with transactions can be resumed after a crash.',
    }),
  );
  if (!file || anyFailed(checks)) return { checks, facts };

  const columns = await readColumns(primary, db, table);
  const { local_infile: local = '' } = await readVariables(primary, ['local_infile']);
  return {
    checks,
    facts: {
      ...facts,
      [`File ${file.key}`]: `${file.bytes} bytes, of ${file.modifiedAt}`,
      [`Columns of ${db}.${table}`]: `${columns.length} (${digest(columns).slice(0, 8)})`,
      local_infile: local,
    },
    found: { destination, file, columns, allowsLocal: local !== 'ON' },
  };
}

export const tableProbe = mysqlProbe('import-table', surveyTable);
