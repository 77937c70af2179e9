/** What a connection, or a MongoDB operation, is doing now. Its statement holds no literal. */

export interface LiveSession {
  id: string;
  /** Only a client's may be killed. */
  owner: 'client' | 'replication' | 'server' | 'dbabot';
  user: string;
  host: string;
  db?: string;
  running: boolean;
  /** How long its statement has run, or how long it has been idle. */
  seconds: number;
  /** For an idle one, the last. */
  statement?: string;
  state?: string;
  plan?: string;
  transaction?: {
    seconds: number;
    /** It lasts beyond its statement. */
    explicit: boolean;
    rowsChanged?: number;
  };
  /** Those on which it holds a lock. */
  tables: string[];
  wait?: Wait;
  /** Each is another once the session has gone on to its next. Absent if the server does not say. */
  work: { statement?: string; transaction?: string };
}

export interface Wait {
  for: 'a row lock' | 'a metadata lock' | 'a table flush' | 'a named lock' | 'a lock' | 'a write conflict';
  on?: string;
  seconds: number;
  /** The sessions in its way. MongoDB does not name them. */
  blockers: string[];
}

/** How much of a statement is read. */
export const STATEMENT_LENGTH = 400;

/** Someone is waiting for the answer, and a member that hangs must not keep the others' from them. */
export const PROMPTLY = { patienceMs: 3000 };
