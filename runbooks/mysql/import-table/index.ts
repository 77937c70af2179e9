import { z } from 'zod';
import { isEncoding } from '../../../adapters/csv/text.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import type { Call, Gate, Plan, Step } from '../../../workflows/contract.js';
import { anyFailed } from '../../checks.js';
import {
  memberList,
  optionalChoice,
  optionalName,
  optionalNumber,
  optionalParameter,
  optionalYesNo,
  parameter,
  parsedParameter,
} from '../../parameters.js';
import { type Runbook, refusal } from '../../runbook.js';
import { behind, present } from '../../steps.js';
import { awaitStep } from '../destination.js';
import { retryGate, sameServers } from '../identity.js';
import { awaitReplicas } from '../pacer.js';
import { dropLedger, forbidLocal, importRows, openLedger, reportImport } from './actions.js';
import { explainUnusable } from './file.js';
import { IGNORED, SEPARATORS } from './layout.js';
import { preview } from './preview.js';
import { survey, surveyProbe } from './survey.js';

const DEFAULT_THREADS = 4;

const params = z.object({
  table: parsedParameter(
    { kind: 'name', description: 'The table, as database.table. It has to exist.' },
    'database.table',
    (text) => {
      const [, db, table] = /^`?([^.`]+)`?\.`?([^`]+)`?$/.exec(text) ?? [];
      return db && table ? { db, table } : undefined;
    },
  ),
  file: parameter(z.string(), {
    kind: 'name',
    description: 'A CSV or TSV file, plain or gzipped, by its path in the folder or bucket for imports.',
  }),
  separator: optionalParameter(
    { kind: 'name', description: 'Between fields. Default: detected.', choices: Object.keys(SEPARATORS) },
    `${Object.keys(SEPARATORS).join(', ')}, or one sign`,
    (text) =>
      new Map([...Object.entries(SEPARATORS), ['\\t', '\t']]).get(text.toLowerCase()) ??
      /^[!#-/:-@^_`{-~]$/.exec(text)?.[0],
  ),
  header: optionalYesNo('Whether the first row names the fields. Default: yes if it has the names of columns.'),
  columns: optionalParameter(
    {
      kind: 'name',
      description: `A column for each field, or ${IGNORED} for none. Default: the header's, or else the table's.`,
    },
    'names separated by commas',
    (text) => z.array(z.string().trim().min(1)).safeParse(text.split(',')).data,
  ),
  quoting: optionalChoice(
    'quotes as spreadsheets write them (the default), none, or backslash as SELECT INTO OUTFILE does.',
    ['quotes', 'none', 'backslash'],
  ),
  encoding: optionalParameter(
    { kind: 'name', description: "Such as windows-1252. Default: the byte-order mark's, or else UTF-8." },
    'an encoding, such as windows-1252',
    (text) => (isEncoding(text) ? text.toLowerCase() : undefined),
  ),
  null: optionalName('What stands for NULL, such as NULL, or the word empty for an empty field. Default: \\N.'),
  'keep-cr': optionalYesNo(
    'Keep carriage returns inside values. Default: a line break in a value becomes a line feed.',
  ),
  threads: optionalNumber(`How many chunks are loaded at once. Default: ${DEFAULT_THREADS}.`, 1, 16),
  'from-line': optionalNumber('The line to begin at, after a run that stopped.', 1, 1e12),
  without: memberList('Members not to wait for, separated by commas.'),
});

export const importTable: Runbook<typeof params, MysqlCluster> = {
  name: 'import-table',
  engine: 'mysql',
  summary: 'Load a CSV or TSV file into a table, in parallel chunks, at a pace that replicas can follow.',
  single: true,
  example: 'table=shop.prices file=prices.csv.gz',
  params,
  plan,
  actions: [openLedger, importRows, awaitReplicas, forbidLocal, reportImport, dropLedger],
  probes: [surveyProbe, sameServers],
};

const step = (call: Call): Step => ({ ...call, undo: 'not-needed' });

async function plan(given: z.output<typeof params>, cluster: MysqlCluster): Promise<Plan> {
  const {
    table: { db, table },
    encoding,
    quoting = 'quotes',
    threads = DEFAULT_THREADS,
    'from-line': fromLine,
  } = given;
  const title = `Import ${given.file} into ${db}.${table} in ${cluster.name}`;
  const args = { db, table, file: given.file, without: given.without };
  const { checks, facts, found } = await Readers.use(cluster, (readers) => survey(args, readers));
  if (!found) return refusal(title, checks);

  const nullText = given.null === 'empty' ? '' : (given.null ?? '\\N');
  const hints = { ...given, quoting, keepsCr: given['keep-cr'] ?? false, nullText, fromLine };
  const seen = await preview(found, hints).catch((error: unknown) => void checks.push(explainUnusable(error, cluster)));
  checks.push(...(seen?.checks ?? []));
  if (!seen || anyFailed(checks)) return refusal(title, checks);
  if (seen.isEmpty)
    return {
      ...refusal(title, checks),
      effects: [`${given.file} has no rows${fromLine ? ` from line ${fromLine} on` : ''}.`],
    };

  const {
    destination: { paced, effects },
    file,
    allowsLocal,
  } = found;
  const [{ primary }, { layout }] = [paced, seen];
  const ledger = { primary, db, threads };
  const rows = `the rows${fromLine ? ` from line ${fromLine} on` : ''}`;
  const gate: Gate = {
    title,
    confirm: `${db}.${table} on ${primary} gets ${rows}. Rows that are loaded stay, even if the run stops.`,
    probe: surveyProbe.name,
    args,
    facts,
    onRefusal: 'undo',
  };
  const loading = { ...paced, ...ledger, table, file: file.key, version: file.version, encoding, layout, allowsLocal };
  return {
    title,
    effects: [
      ...seen.effects,
      `${primary} (primary): ${db}.${table} gets ${rows}, beside those that it has.${allowsLocal ? ' local_infile is on meanwhile.' : ''}`,
      ...effects,
    ],
    risk: 'Rows become visible chunk by chunk, and triggers fire. Loading slows down for replica lag. A value that would be changed, or a duplicate key, stops the run.',
    reversal:
      'Rows that are loaded stay. They are always the file up to some line, and the receipt names it for from-line=.',
    checks,
    steps: behind(gate, [
      {
        ...step(
          openLedger.call('Create a table for the progress', [primary], { ...ledger, firstLine: layout.firstLine }),
        ),
        checkpoint: true,
      },
      {
        ...step(importRows.call(`Load the rows into ${db}.${table} on ${primary}`, [primary], loading)),
        lengthy: 'resumes',
      },
      awaitStep(paced),
    ]),
    always: present([
      step(reportImport.call('Count what was loaded', [primary], { ...ledger, table })),
      allowsLocal && step(forbidLocal.call(`Turn local_infile off on ${primary}`, [primary], { primary })),
      step(dropLedger.call('Drop the table for the progress', [primary], ledger)),
    ]),
    retryGate: retryGate([found.destination.primary]),
  };
}
