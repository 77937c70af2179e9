import { z } from 'zod';
import { DATE_ORDERS, DECIMAL_SIGNS } from '../../../adapters/csv/notation.js';
import { isEncoding } from '../../../adapters/csv/text.js';
import { param } from '../../kit/parameters.js';
import { tableParam } from '../../kit/schema.js';
import { IGNORED, SEPARATORS } from './layout.js';

export const DEFAULT_THREADS = 4;

export const params = {
  table: tableParam('The table, as database.table. It has to exist.'),
  file: param.string('A CSV or TSV file, plain or gzipped, by its path in the folder or bucket for imports.'),
  separator: param
    .custom(
      { kind: 'name', description: 'Between fields. Default: detected.', choices: Object.keys(SEPARATORS) },
      `${Object.keys(SEPARATORS).join(', ')}, or one sign`,
      (text) =>
        new Map([...Object.entries(SEPARATORS), ['\\t', '\t']]).get(text.toLowerCase()) ??
        /^[!#-/:-@^_`{-~]$/.exec(text)?.[0],
    )
    .optional(),
  header: param
    .boolean('Whether the first row names the fields. Default: yes if it has the names of columns.')
    .optional(),
  columns: param
    .custom(
      {
        kind: 'name',
        description: `A column for each field, or ${IGNORED} for none. Default: the header's, or else the table's.`,
      },
      'names separated by commas',
      (text) => z.array(z.string().trim().min(1)).safeParse(text.split(',')).data,
    )
    .optional(),
  quoting: param
    .choice('quotes as spreadsheets write them (the default), none, or backslash as SELECT INTO OUTFILE does.', [
      'quotes',
      'none',
      'backslash',
    ])
    .optional(),
  encoding: param
    .custom(
      { kind: 'name', description: "Such as windows-1252. Default: the byte-order mark's, or else UTF-8." },
      'an encoding, such as windows-1252',
      (text) => (isEncoding(text) ? text.toLowerCase() : undefined),
    )
    .optional(),
  dates: param
    .choice('Whether 01/02/2027 has the day or the month first. Default: as its dates show.', DATE_ORDERS)
    .optional(),
  decimal: param
    .choice('The decimal sign. The other one separates thousands. Default: as its numbers show.', DECIMAL_SIGNS)
    .optional(),
  'skip-top': param
    .integer('How many lines stand above the header or the rows. Default: a title above a header.', { max: 1000 })
    .optional(),
  'skip-bottom': param
    .integer('How many rows at the end are no data. Default: those that are called a total.', { max: 1000 })
    .optional(),
  null: param
    .string('What stands for NULL, such as NULL, or the word empty for an empty field. Default: \\N.')
    .optional(),
  'keep-cr': param
    .boolean('Keep carriage returns inside values. Default: a line break in a value becomes a line feed.')
    .optional(),
  threads: param
    .integer(`How many chunks are loaded at once. Default: ${DEFAULT_THREADS}.`, { min: 1, max: 16 })
    .optional(),
  'from-line': param.integer('The line to begin at, after a run that stopped.', { min: 1, max: 1e12 }).optional(),
  without: param.members('Members not to wait for, separated by commas.'),
};
