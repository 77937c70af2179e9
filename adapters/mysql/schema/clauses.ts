/** The clauses of one ALTER TABLE. Whether they are valid is for a server to say: this reads only verbs and names. */

import type { Name } from '../statement.js';

export interface Clause {
  text: string;
  /** `rebuild` is FORCE or ENGINE. */
  verb: 'add' | 'drop' | 'rename' | 'change' | 'rebuild' | 'other';
  object?: 'column' | 'index' | 'constraint' | 'partition';
  /** What it is about. For `rename` and `change`, the old name and the new one. */
  names: string[];
  /** For a column: what follows its name. */
  definition?: string;
}

interface Token {
  text: string;
  /** In upper case. Empty for what is quoted. */
  word: string;
  at: number;
  /** How many brackets it stands in. */
  depth: number;
}

const TOKEN = /'(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*"|`(?:[^`]|``)+`|[\w$\u0080-\uffff]+|\/\*|--(?=\s|$)|\S/gs;

function tokenise(text: string): Token[] {
  let depth = 0;
  return [...text.matchAll(TOKEN)].map(({ 0: found, index }) => {
    if (found === ')') depth--;
    const token = { text: found, word: /^['"`]./s.test(found) ? '' : found.toUpperCase(), at: index, depth };
    if (found === '(') depth++;
    return token;
  });
}

const nameOf = ({ text }: Pick<Token, 'text'> = { text: '' }): string =>
  text.startsWith('`') ? text.slice(1, -1).replaceAll('``', '`') : text;

/** Each is tried on the words alone, with a ? for what is quoted, and completes the sentence "expected ...". */
const REFUSED: [RegExp, string][] = [
  [/(^| )['"`]( |$)/, 'every quote to be closed'],
  [/;/, 'one statement, with no semicolon in it'],
  [/\/\*|--|#/, 'no comment'],
  [/^ALTER TABLE /, 'only what follows the name of the table, such as ADD COLUMN note TEXT'],
  [/(^|, )(ALGORITHM|LOCK)\b/, 'no ALGORITHM or LOCK, which dbabot adds by itself. Choose with method='],
  [/(^| )RENAME (?!(COLUMN|INDEX|KEY) )/, 'a change of this table, not another name for it'],
  [/(^|, )(EXCHANGE|DISCARD|IMPORT) /, 'a change that involves no other table or file'],
  [/ (DATA|INDEX) DIRECTORY |(^| )ENCRYPTION (=|\?)/, 'a change that can be tried on another host'],
  [
    /(^|, )(TRUNCATE|ANALYZE|CHECK|OPTIMIZE|REPAIR|REBUILD) PARTITION|(^|, )ORDER BY|(^| )AUTO_INCREMENT (=|\d)/,
    'a change of the definition, since only that can be verified',
  ],
];

/** Phones turn quotes curly, and a statement that is pasted ends in a semicolon. */
export const tidyChange = (typed: string): string =>
  (typed.includes("'") ? typed : typed.replace(/[‘’]/g, "'")).replace(/\u00a0/g, ' ').replace(/[\s;]+$/, '');

/** Completes the sentence "expected ...", unless this is a change of one table and nothing else. */
export function faultOfChange(change: string): string | undefined {
  const tokens = tokenise(change);
  const words = tokens.map(({ word }) => word || '?').join(' ');
  const refusal = REFUSED.find(([pattern]) => pattern.test(words))?.[1];
  if (refusal || tokens.length === 0) return refusal ?? 'the clauses of an ALTER TABLE';
  const columns = (verb: Clause['verb']): string[] =>
    readClauses(change).flatMap((it) => (it.verb === verb && it.object === 'column' ? it.names.map(folded) : []));
  const both = columns('drop').find((name) => columns('add').includes(name));
  return both && `${both} to be dropped in one run, and added in another`;
}

/** Names of columns, indexes and partitions are the same in any letter case. */
export const folded = (name: string): string => name.toLowerCase();

export function readClauses(change: string): Clause[] {
  const tokens = tokenise(change);
  // A clause about partitions stands alone, and its commas are those of a list.
  const groups: Token[][] = [[]];
  for (const token of tokens)
    if (token.word === ',' && token.depth === 0 && tokens[1]?.word !== 'PARTITION') groups.push([]);
    else groups.at(-1)?.push(token);
  return groups.flatMap((group) => (group.length > 0 ? clauseOf(group, change) : []));
}

const OBJECTS: [RegExp, Clause['object']][] = [
  [/^PARTITION$/, 'partition'],
  [/^(INDEX|KEY|UNIQUE|FULLTEXT|SPATIAL|PRIMARY)$/, 'index'],
  [/^(CONSTRAINT|FOREIGN|CHECK)$/, 'constraint'],
];
const KEYWORD = /^(COLUMN|INDEX|KEY|UNIQUE|FULLTEXT|SPATIAL|PRIMARY|CONSTRAINT|FOREIGN|CHECK|PARTITION)$/;

function clauseOf(tokens: Token[], change: string): Clause {
  const last = tokens.at(-1) as Token;
  const from = (token?: Token): string => (token ? change.slice(token.at, last.at + last.text.length) : '');
  const [text, first] = [from(tokens[0]), tokens[0]?.word ?? ''];
  const verb = (['add', 'drop', 'rename', 'change'] as const).find((each) => each === first.toLowerCase());
  if (!verb) return { text, verb: /^(FORCE|ENGINE)$/.test(first) ? 'rebuild' : 'other', names: [] };

  const object = OBJECTS.find(([pattern]) => pattern.test(tokens[1]?.word ?? ''))?.[1] ?? 'column';
  const rest = tokens.slice(1);
  while (KEYWORD.test(rest[0]?.word ?? '')) rest.shift();
  const clause = { text, verb, object };
  if (object === 'partition') {
    const isName = (token: Token, index: number): boolean =>
      verb === 'drop' ? token.word !== ',' : rest[index - 1]?.word === 'PARTITION';
    return { ...clause, names: rest.filter(isName).map(nameOf) };
  }
  if (tokens[1]?.word === 'PRIMARY') return { ...clause, names: ['PRIMARY'] };
  if (/^(\(|USING)$/.test(rest[0]?.word ?? '(')) return { ...clause, names: [] };
  if (verb === 'rename') return { ...clause, names: [rest[0], rest[2]].map(nameOf) };
  const names = rest.slice(0, verb === 'change' ? 2 : 1).map(nameOf);
  return { ...clause, names, definition: from(rest[names.length]) };
}

/** The tables that its new foreign keys refer to. */
export function referencedIn(change: string, db: string): Required<Name>[] {
  const tokens = tokenise(change);
  return tokens.flatMap(({ word }, index) => {
    if (word !== 'REFERENCES') return [];
    const [first, dot, second] = tokens.slice(index + 1);
    return dot?.word === '.' ? { db: nameOf(first), table: nameOf(second) } : { db, table: nameOf(first) };
  });
}

/** By its old name in lower case, the new name of each column that gets one. */
export const renamesIn = (clauses: Clause[]): Map<string, string> =>
  new Map(
    clauses.flatMap(({ object, names: [from, to] }) =>
      object === 'column' && from && to && folded(from) !== folded(to) ? [[folded(from), to]] : [],
    ),
  );
