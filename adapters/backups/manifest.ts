/** What is known of a backup. Users keep these for years, so fields may be added but never changed. */
import { z } from 'zod';

export const storedFile = z.object({ file: z.string(), bytes: z.number(), sha256: z.string() });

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
  /** 2 if it has `contents` or `recipients`, so that a release which knows neither leaves it alone. */
  format: z.literal([1, 2]),
  name: z.string(),
  cluster: z.string(),
  engine: z.string(),
  method: z.enum(['dump', 'hook', 'clone']),
  member: z.string(),
  version: z.string().optional(),
  /** It holds nothing that was committed after this. */
  at: z.iso.datetime(),
  /** A GTID set, or an oplog timestamp as seconds:increment. */
  position: z.string(),
  checksum: z.string(),
  bytes: z.number(),
  databases: z.array(database),
  /** All of it in one file: MongoDB's archive, a clone's data folder, or a dump of format 1. */
  data: storedFile.optional(),
  /** MySQL's tables, with their checksums and the list of their pieces. */
  contents: storedFile.optional(),
  /** The files that hold rows. Their names begin as that of `contents` does. */
  pieces: z.object({ count: z.number(), bytes: z.number() }).optional(),
  /** MySQL's views, triggers, routines and events. */
  programs: storedFile.optional(),
  /** Loads the pieces without dbabot. */
  script: storedFile.optional(),
  /** Whom its files are encrypted to. */
  recipients: z.array(z.string()).optional(),
  /** For what a scratch server has made: the transactions whose changes it has. */
  applied: z.string().optional(),
  /** Where a hook has put it. */
  location: z.string().optional(),
});

export type Manifest = z.output<typeof manifestSchema>;
export type StoredFile = z.output<typeof storedFile>;
export type Database = z.output<typeof database>;

/** What these databases took on the server's disk. Default: all of them. */
export const dataBytes = (databases: Database[], names?: string[]): number =>
  databases.reduce((sum, { name, bytes }) => sum + ((names?.includes(name) ?? true) ? bytes : 0), 0);

export const bytesIn = (files: { bytes: number }[]): number => files.reduce((sum, { bytes }) => sum + bytes, 0);

/** Without the pieces. */
export const filesOf = (manifest: Pick<Manifest, 'data' | 'contents' | 'programs' | 'script'>): StoredFile[] =>
  [manifest.data, manifest.contents, manifest.programs, manifest.script].filter((file) => file !== undefined);

/** What was last found out about a backup by reading it. */
export const verdictSchema = z.object({
  at: z.iso.datetime(),
  /** `damaged`: a file has another checksum. `differs`: it loads, but not all of it as it was. */
  result: z.enum(['proven', 'differs', 'damaged']),
  tookMs: z.number().optional(),
});

export type Verdict = z.output<typeof verdictSchema>;
