/** What is known of a backup. Users keep these for years, so fields may be added but never changed. */
import { z } from 'zod';

const storedFile = z.object({ file: z.string(), bytes: z.number(), sha256: z.string() });

const database = z.object({
  name: z.string(),
  /** On the server's disk. */
  bytes: z.number(),
  /** Tables, or collections. */
  tables: z.number(),
  collation: z.string().optional(),
  /** The other databases that its foreign keys refer to, and those that its views read. */
  parents: z.array(z.string()).optional(),
  reads: z.array(z.string()).optional(),
  /** It was written to during the dump, so only the oplog makes it consistent. */
  changing: z.boolean().optional(),
});

export const manifestSchema = z.object({
  format: z.literal(1),
  name: z.string(),
  cluster: z.string(),
  engine: z.string(),
  method: z.enum(['dump', 'hook']),
  member: z.string(),
  version: z.string().optional(),
  /** It holds nothing that was committed after this. */
  at: z.iso.datetime(),
  /** A GTID set, or an oplog timestamp as seconds:increment. */
  position: z.string(),
  checksum: z.string(),
  bytes: z.number(),
  databases: z.array(database),
  data: storedFile.optional(),
  /** MySQL's views, triggers, routines and events, each on its own. The dump has them too. */
  programs: storedFile.optional(),
  /** Where a hook has put it. */
  location: z.string().optional(),
});

export type Manifest = z.output<typeof manifestSchema>;
export type StoredFile = z.output<typeof storedFile>;
export type Database = z.output<typeof database>;

/** What these databases took on the server's disk. Default: all of them. */
export const dataBytes = (databases: Database[], names?: string[]): number =>
  databases.reduce((sum, { name, bytes }) => sum + ((names?.includes(name) ?? true) ? bytes : 0), 0);

export const filesOf = ({ data, programs }: Pick<Manifest, 'data' | 'programs'>): StoredFile[] =>
  [data, programs].filter((file) => file !== undefined);
