import type { Readers } from '../../../adapters/mysql/connection.js';
import { defineRunbook, type Survey } from '../../kit/define.js';
import type { ValuesOf } from '../../kit/parameters.js';
import { harmless } from '../../kit/steps.js';
import { mysql } from '../lib/engine.js';
import { awaitStep } from '../lib/load/destination.js';
import { dropLedger, forbidLocal, importRows, openLedger, reportImport } from './actions.js';
import { explainUnusable } from './file.js';
import type { Layout } from './layout.js';
import { DEFAULT_THREADS, params } from './params.js';
import { preview } from './preview.js';
import { type Found, surveyTable, tableProbe } from './survey.js';

export const importTable = defineRunbook({
  name: 'import-table',
  engine: mysql,
  causes: ['lag'],
  summary: 'Load a CSV or TSV file into a table, in parallel chunks, at a pace that replicas can follow.',
  single: true,
  example: 'table=shop.prices file=prices.csv.gz',
  params,
  survey,
  title: ({ file, table: { db, table } }, { name }) => `Import ${file} into ${db}.${table} in ${name}`,

  describe({ destination, allowsLocal, fileEffects }, { table: { db, table }, 'from-line': fromLine }) {
    const [primary, rows] = [destination.primary.name, `the rows${fromLineOn(fromLine)}`];
    return {
      effects: [
        fileEffects,
        `${primary} (primary): ${db}.${table} gets ${rows}, beside those that it has.${allowsLocal ? ' local_infile is on meanwhile.' : ''}`,
        destination.effects,
      ],
      confirm: `${db}.${table} on ${primary} gets ${rows}. Rows that are loaded stay, even if the run stops.`,
      risk: 'Rows become visible chunk by chunk, and triggers fire. Loading slows down for replica lag. Every line fits its columns, but a duplicate key or a constraint can still stop the run.',
      ifStopped: 'To load the rest, ask again with the from-line= of the receipt. Without it, rows could be doubled.',
      reversal:
        'Rows that are loaded stay. They are always the file up to some line, and the receipt names it for from-line=.',
    };
  },

  steps({ destination: { paced }, file, layout, allowsLocal, ledger }, { table: { db, table }, encoding }) {
    const { primary } = paced;
    const loading = {
      ...paced,
      ...ledger,
      table,
      file: file.key,
      version: file.version,
      encoding,
      layout,
      allowsLocal,
    };
    return [
      harmless(
        openLedger.call('Create a table for the progress', [primary], { ...ledger, firstLine: layout.firstLine }),
        {
          checkpoint: true,
          stands: false,
        },
      ),
      harmless(importRows.call(`Load the rows into ${db}.${table} on ${primary}`, [primary], loading), {
        lengthy: 'resumes',
        stands: true,
      }),
      awaitStep(paced),
    ];
  },

  cleanUps({ allowsLocal, ledger }, { table: { table } }) {
    const { primary } = ledger;
    return [
      harmless(reportImport.call('Count what was loaded', [primary], { ...ledger, table })),
      allowsLocal && harmless(forbidLocal.call(`Turn local_infile off on ${primary}`, [primary], { primary })),
      harmless(dropLedger.call('Drop the table for the progress', [primary], ledger)),
    ];
  },
  actions: [openLedger, importRows, forbidLocal, reportImport, dropLedger],
  probes: [tableProbe],
});

const fromLineOn = (line?: number): string => (line ? ` from line ${line} on` : '');

interface Import extends Found {
  layout: Layout;
  fileEffects: string[];
  ledger: { primary: string; db: string; threads: number };
}

/** Only the plan reads the file through. A gate goes by its size and time. */
async function survey(given: ValuesOf<typeof params>, readers: Readers): Promise<Survey<Import>> {
  const { quoting = 'quotes', threads = DEFAULT_THREADS, 'from-line': fromLine } = given;
  const args = { ...given.table, file: given.file, without: given.without };
  const { checks, facts, found } = await surveyTable(args, readers);
  if (!found) return { checks };
  const nullText = given.null === 'empty' ? '' : (given.null ?? '\\N');
  const seen = await preview(found, {
    ...given,
    quoting,
    keepsCr: given['keep-cr'] ?? false,
    nullText,
    skipTop: given['skip-top'],
    skipBottom: given['skip-bottom'],
    fromLine,
  }).catch((error: unknown) => void checks.push(explainUnusable(error, readers.cluster)));
  if (!seen) return { checks };
  const ledger = { primary: found.destination.primary.name, db: args.db, threads };
  return {
    checks: [...checks, ...seen.checks],
    found: { ...found, layout: seen.layout, fileEffects: seen.effects, ledger },
    unchanged: seen.rows === 0 && `${given.file} has no rows${fromLineOn(fromLine)}.`,
    attachments: seen.attachments,
    recheck: tableProbe.expects(args, facts),
  };
}
