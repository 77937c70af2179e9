import { stringify } from 'csv-stringify/sync';
import type { Table } from '../../workflows/contract.js';

/** For spreadsheets: the byte-order mark tells them the encoding, and no cell can act as a formula. */
export const toCsv = ({ columns, rows }: Table): string =>
  stringify([columns, ...rows], {
    bom: true,
    escape_formulas: true,
    record_delimiter: 'windows',
    quoted_match: /[\r\n;\t]/,
  });
