import { stringify } from 'csv-stringify/sync';
import type { Table } from '../../runbooks/kit/plan.js';

/** No cell can act as a formula. */
export const csvRows = (rows: Table['rows']): string =>
  stringify(rows, { escape_formulas: true, record_delimiter: 'windows', quoted_match: /[\r\n;\t]/ });

/** The byte-order mark tells spreadsheets the encoding. */
export const toCsv = ({ columns, rows }: Table): string => `\uFEFF${csvRows([columns, ...rows])}`;
