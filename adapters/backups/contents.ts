/** The tables of a MySQL backup, with what proves them. As with the manifest, fields may be added but never changed. */

import { z } from 'zod';
import { storedFile } from './manifest.js';

const piece = storedFile.extend({
  /** `lines` are for LOAD DATA. A `statement` is one INSERT. */
  kind: z.enum(['lines', 'statement']),
  /** The time zone of the session that loads it. */
  zone: z.string(),
});

const table = z.object({
  db: z.string(),
  name: z.string(),
  definition: z.string(),
  collations: z.string(),
  doubts: z.array(z.string()),
  /** As `readChecksum` gives it. Absent where its rows are kept elsewhere. */
  checksum: z.string().optional(),
  transactional: z.boolean(),
  /** On the server's disk. */
  bytes: z.number(),
  /** What follows the table's name in LOAD DATA. */
  fields: z.string(),
  /** Empty in a physical backup. */
  pieces: z.array(piece),
});

export const contentsSchema = z.object({
  tables: z.array(table),
  /** For what a scratch server has made: what it was not given as it was backed up, and what could not be checked. */
  differences: z.array(z.string()).default([]),
  unproven: z.array(z.string()).default([]),
});

export type Contents = z.output<typeof contentsSchema>;
export type DumpedTable = z.output<typeof table>;
export type Piece = z.output<typeof piece>;

export const piecesOf = ({ tables }: Pick<Contents, 'tables'>): Piece[] => tables.flatMap(({ pieces }) => pieces);
