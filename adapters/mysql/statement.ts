/** What a statement in the binary log does, and to what. It reads names only, and only as far as it needs to. */

export const KINDS = ['insert', 'update', 'delete', 'create', 'alter', 'drop', 'truncate', 'rename'] as const;

export type Kind = (typeof KINDS)[number];

export interface Name {
  db: string;
  /** Absent for the database itself. */
  table?: string;
}

export interface Meaning {
  kind: Kind;
  /** `program` is a routine, a trigger or an event. */
  object: 'database' | 'table' | 'program';
  targets: Name[];
  /** Other databases without which it might fail. It can hold names that turn out to be no database. */
  needs: string[];
  /** For a change of tables: each word of it that could be the name of one. */
  names: string[];
}

interface Token {
  text: string;
  /** In upper case, unless it was quoted. */
  word?: string;
  isName: boolean;
}

const TOKEN =
  /\/\*!\d*|\/\*[\s\S]*?\*\/|\*\/|(?:--\s|#).*|'(?:[^'\\]|\\[\s\S])*'|`((?:[^`]|``)*)`|"((?:[^"]|"")*)"|([\w$\u0080-\uffff]+)|\S/g;
const OBJECTS: Record<string, Meaning['object'] | 'index'> = {
  DATABASE: 'database',
  SCHEMA: 'database',
  TABLE: 'table',
  TABLES: 'table',
  VIEW: 'table',
  INDEX: 'index',
  TRIGGER: 'program',
  PROCEDURE: 'program',
  FUNCTION: 'program',
  EVENT: 'program',
};
const MODIFIERS =
  /^(OR|REPLACE|ALGORITHM|UNDEFINED|MERGE|TEMPTABLE|SQL|SECURITY|DEFINER|INVOKER|UNIQUE|FULLTEXT|SPATIAL|ONLINE|IGNORE|LOW_PRIORITY|HIGH_PRIORITY|DELAYED|QUICK|INTO|FROM|IF|NOT|EXISTS)$/;
const DATABASE_OPTIONS = /^(DEFAULT|CHARACTER|CHARSET|COLLATE|ENCRYPTION|READ)$/;

function tokenise(sql: string): Token[] {
  return [...sql.matchAll(TOKEN)].flatMap(([text, ticked, quoted, bare]): Token[] => {
    if (/^(\/\*|\*\/|--\s|#)/.test(text)) return [];
    const name = ticked?.replaceAll('``', '`') ?? quoted?.replaceAll('""', '"') ?? bare;
    return [{ text: name ?? text, word: bare?.toUpperCase(), isName: name !== undefined }];
  });
}

/** Accounts, tablespaces and the instance as a whole, which belong to no database. */
export const isAboutServer = (sql: string): boolean =>
  /^(GRANT|REVOKE|SET (PASSWORD|DEFAULT)|(CREATE|ALTER|DROP|RENAME) (USER|ROLE|INSTANCE)|(CREATE|DROP) TABLESPACE)\b/.test(
    tokenise(sql.slice(0, 2000))
      .slice(0, 2)
      .map(({ word }) => word)
      .join(' '),
  );

/** Those that frame a transaction, and those that change no row and no definition. */
const HARMLESS = /^((BEGIN|COMMIT|ROLLBACK|SAVEPOINT|RELEASE|XA|FLUSH|ANALYZE|OPTIMIZE)\b|(CREATE|DROP) TEMPORARY$|$)/;

/** For a statement that `readStatement` makes nothing of: its keywords, unless it is known to be harmless. */
export function nameUnknown(sql: string): string | undefined {
  const [first, second] = tokenise(sql.slice(0, 2000));
  // After any other verb, the second word can be a value.
  const words = [first?.word ?? first?.text[0], /^(CREATE|ALTER|DROP)$/.test(first?.word ?? '') && second?.word]
    .filter(Boolean)
    .join(' ');
  return HARMLESS.test(words) ? undefined : words;
}

/** For a statement that `nameUnknown` has let pass. Nothing, if it only frames a transaction. */
export function nameHarmless(sql: string): string | undefined {
  const words = tokenise(sql.slice(0, 200)).map(({ word }) => word);
  if (words[0] === 'FLUSH')
    return words
      .slice(0, words.includes('LOGS') ? 3 : 2)
      .filter(Boolean)
      .join(' ');
  return /^(ANALYZE|OPTIMIZE|CREATE|DROP)$/.test(words[0] ?? '') ? words.slice(0, 2).join(' ') : undefined;
}

export const isWrite = ({ kind }: Pick<Meaning, 'kind'>): boolean => ['insert', 'update', 'delete'].includes(kind);

/** A statement that updates or deletes can do so in any of the tables that it joins. */
export const alsoChanged = ({ kind, needs }: Meaning): string[] =>
  kind === 'update' || kind === 'delete' ? needs : [];

/** `defaultDb` is the connection's, and counts only for names that are not qualified. */
export function readStatement(sql: string, defaultDb: string): Meaning | undefined {
  const tokens = tokenise(sql);
  const wordAt = (index: number): string => tokens[index]?.word ?? '';
  const isSign = (index: number, sign: string): boolean => tokens[index]?.text === sign && !tokens[index].isName;
  const isQualified = (index: number): boolean => isSign(index + 1, '.') && Boolean(tokens[index + 2]?.isName);
  const nameAt = (index: number): Name[] => {
    const { text = '', isName } = tokens[index] ?? {};
    if (!isName) return [];
    return [isQualified(index) ? { db: text, table: tokens[index + 2]?.text } : { db: defaultDb, table: text }];
  };
  const namesAfter = (leads: (index: number) => boolean, from = 0): Name[] =>
    tokens.flatMap((_, index) => (index >= from && leads(index) ? nameAt(index + 1) : []));
  function skipModifiers(from: number): number {
    let index = from;
    for (;;) {
      // The account after DEFINER= can be spelt like any keyword.
      if (isSign(index, '=') || isSign(index, '@')) index += 2;
      else if (MODIFIERS.test(wordAt(index)) && !isQualified(index)) index++;
      else return index;
    }
  }

  const kind = KINDS.find((each) => each === wordAt(0).toLowerCase().replace('replace', 'insert'));
  if (!kind) return undefined;
  const objectAt = skipModifiers(1);
  const named = ['insert', 'update', 'delete', 'truncate'].includes(kind) && wordAt(objectAt) !== 'TABLE';
  const object = named ? 'table' : OBJECTS[wordAt(objectAt)];
  if (!object) return undefined;
  let at = named ? objectAt : objectAt + 1;
  if (wordAt(at) === 'IF') at += wordAt(at + 1) === 'NOT' ? 3 : 2;

  if (object === 'database') {
    const db = kind === 'alter' && DATABASE_OPTIONS.test(wordAt(at)) ? defaultDb : (tokens[at]?.text ?? '');
    return { kind, object, targets: [{ db }], needs: [], names: [] };
  }
  if (object === 'index') {
    const targets = namesAfter((index) => wordAt(index) === 'ON', at).slice(0, 1);
    return { kind: 'alter', object: 'table', targets, needs: [], names: [] };
  }
  const renamesTo = (index: number): boolean =>
    (wordAt(index) === 'RENAME' && !/^(TO|AS|COLUMN|INDEX|KEY)$/.test(wordAt(index + 1))) ||
    (wordAt(index - 1) === 'RENAME' && /^(TO|AS)$/.test(wordAt(index)));
  const alsoChanges: Partial<Record<Kind, (index: number) => boolean>> = {
    drop: (index) => isSign(index, ','),
    rename: (index) => isSign(index, ',') || wordAt(index) === 'TO',
    alter: (index) => renamesTo(index) || (wordAt(index - 1) === 'WITH' && wordAt(index) === 'TABLE'),
  };
  const targets = [...nameAt(at), ...namesAfter((index) => alsoChanges[kind]?.(index) ?? false, at)];
  if (object === 'program') return { kind, object, targets, needs: [], names: [] };
  const read = namesAfter(
    (index) => /^(FROM|JOIN)$/.test(wordAt(index)) || (kind === 'create' && wordAt(index) === 'LIKE'),
    at,
  );
  const qualifiers = tokens.flatMap(({ text, isName }, index) => (isName && isQualified(index) ? text : []));
  const needs = new Set([...read.map(({ db }) => db), ...qualifiers].filter((db) => !/^\d*$/.test(db)));
  const names = isWrite({ kind }) ? [] : [...new Set(tokens.flatMap(({ text, isName }) => (isName ? text : [])))];
  return {
    kind,
    object,
    targets,
    names,
    needs: [...needs].filter((db) => !targets.some((target) => target.db === db)),
  };
}
