/** Views, triggers, routines and events. Their text can hold anything, so it goes into no plan and no record. */
import { identifier, quoted, quotedText, type Reader, ServerError } from './connection.js';
import { DICTIONARY_TIMEOUT_MS } from './databases.js';

export interface StoredProgram {
  type: 'FUNCTION' | 'PROCEDURE' | 'VIEW' | 'TRIGGER' | 'EVENT';
  db: string;
  name: string;
  /** A trigger's. Released backups do not have it. */
  table?: string;
  definition: string;
  sqlMode: string;
  collation: string;
  timeZone: string;
  /** A view that did not work when it was backed up. */
  broken?: boolean;
}

export type ProgramName = Pick<StoredProgram, 'type' | 'db' | 'name' | 'table'>;

const TEXT_COLUMNS = {
  FUNCTION: 'Create Function',
  PROCEDURE: 'Create Procedure',
  VIEW: 'Create View',
  TRIGGER: 'SQL Original Statement',
  EVENT: 'Create Event',
};

export const describeProgram = ({ type, db, name }: ProgramName): string => `${type.toLowerCase()} ${db}.${name}`;

/** Triggers come in the order in which they fire, which is the order in which they have to be made. */
export async function listPrograms(reader: Reader, databases: string[]): Promise<ProgramName[]> {
  const sources = [
    'routine_type AS type, routine_schema AS db, routine_name AS name FROM information_schema.routines WHERE routine_schema IN (?)',
    "'VIEW' AS type, table_schema AS db, table_name AS name FROM information_schema.views WHERE table_schema IN (?)",
    "'TRIGGER' AS type, trigger_schema AS db, trigger_name AS name, event_object_table AS `table` FROM information_schema.triggers WHERE trigger_schema IN (?) ORDER BY action_order",
    "'EVENT' AS type, event_schema AS db, event_name AS name FROM information_schema.events WHERE event_schema IN (?)",
  ];
  const found: ProgramName[][] = [];
  for (const source of sources) found.push(await reader.query(`SELECT ${source}`, [databases], DICTIONARY_TIMEOUT_MS));
  return found.flat();
}

export async function readPrograms(reader: Reader, names: ProgramName[]): Promise<StoredProgram[]> {
  const programs: StoredProgram[] = [];
  for (const { type, db, name, table } of names) {
    const [row = {}] = await reader.query<Record<string, string>>(`SHOW CREATE ${type} ?`, [identifier(db, name)]);
    const definition = row[TEXT_COLUMNS[type]];
    if (!definition) throw new Error(`${reader.member} does not show the ${describeProgram({ type, db, name })}.`);
    const { sql_mode: sqlMode = '', collation_connection: collation = '', time_zone: timeZone = 'SYSTEM' } = row;
    programs.push({ type, db, name, table, definition, sqlMode, collation, timeZone });
  }
  return programs;
}

/** An event that ran at once could undo a recovery, and a replica's dump does not say which were enabled anyway. */
const disabled = (definition: string): string =>
  definition.replace(/( ON COMPLETION (?:NOT )?PRESERVE )(?:ENABLE|DISABLE(?: ON \w+)?)/, '$1DISABLE');

export const statementsFor = ({ type, db, definition, sqlMode, collation, timeZone }: StoredProgram): string[] => [
  `USE ${quoted(db)}`,
  `SET SESSION collation_connection = ${quotedText(collation)}, time_zone = ${quotedText(timeZone)}, sql_mode = ${quotedText(sqlMode)}`,
  type === 'EVENT' ? disabled(definition) : definition,
  "SET SESSION sql_mode = '', time_zone = DEFAULT, NAMES utf8mb4",
];

async function create(server: Reader, program: StoredProgram): Promise<void> {
  const statements = statementsFor(program);
  const reset = statements.pop() as string;
  try {
    for (const statement of statements) await server.query(statement);
  } finally {
    await server.query(reset);
  }
}

/** The server writes a view's text afresh, and how depends on the session. It keeps a last semicolon from some clients. */
const essenceOf = ({ type, db, definition, sqlMode }: StoredProgram): string =>
  type === 'VIEW'
    ? definition.replaceAll(`${quoted(db)}.`, '').replace(/[()]|\b_[a-z0-9]+(?=')/g, '')
    : `${sqlMode} ${type === 'EVENT' ? disabled(definition) : definition}`.replace(/[\s;]+$/, '');

/** The server drops an event whose time is over as it is created. */
const mayBeAbsent = ({ type, broken, definition }: StoredProgram): boolean =>
  broken || (type === 'EVENT' && / (AT|ENDS) '[^']+' ON COMPLETION NOT PRESERVE /.test(definition));

/** Those of `expected` that the server lacks, or has with another definition. */
export async function findAltered(reader: Reader, expected: StoredProgram[]): Promise<StoredProgram[]> {
  if (expected.length === 0) return [];
  const wanted = new Set(expected.map(describeProgram));
  const listed = await listPrograms(reader, [...new Set(expected.map(({ db }) => db))]);
  const found = await readPrograms(
    reader,
    listed.filter((each) => wanted.has(describeProgram(each))),
  );
  const now = new Map(found.map((each) => [describeProgram(each), essenceOf(each)]));
  return expected.filter((each) => {
    const essence = now.get(describeProgram(each));
    return essence === undefined ? !mayBeAbsent(each) : essence !== essenceOf(each);
  });
}

/** Creates those that are missing, under their own names. Returns those that the server would not take, with why. */
export async function createMissing(
  server: Reader,
  programs: StoredProgram[],
  announce?: (program: StoredProgram) => void,
): Promise<{ program: StoredProgram; errno: number }[]> {
  if (programs.length === 0) return [];
  const present = new Set(
    (await listPrograms(server, [...new Set(programs.map(({ db }) => db))])).map(describeProgram),
  );
  let left = programs.filter((program) => !present.has(describeProgram(program)));
  for (const program of left) announce?.(program);
  // A view may read another, so this goes round for as long as it gets anywhere.
  for (;;) {
    const failed: { program: StoredProgram; errno: number }[] = [];
    for (const program of left) {
      await create(server, program).catch((error: unknown) => {
        if (!(error instanceof ServerError)) throw error;
        failed.push({ program, errno: error.errno });
      });
    }
    if (failed.length === left.length || failed.length === 0) return failed;
    left = failed.map(({ program }) => program);
  }
}
