/**
 * JSON whose text does not say all that it holds. Read again, a DECIMAL would become a DOUBLE, a date a string, and
 * some doubles their neighbours. The server names such values, and they are put back into the text with their types.
 */

import { quotedText } from '../connection.js';

/** SQL for the types of those values, by their place among `pathsOf`. It is NULL where the text will do. */
export const typesLostIn = (column: string): string =>
  `(SELECT JSON_OBJECTAGG(place, JSON_TYPE(item))
    FROM JSON_TABLE(JSON_EXTRACT(JSON_ARRAY(${column}), '$**[*]', '$**.*'), '$[*]' COLUMNS (place FOR ORDINALITY, item JSON PATH '$')) items
    WHERE JSON_TYPE(item) NOT IN ('STRING', 'OBJECT', 'ARRAY', 'BOOLEAN', 'NULL')
      AND (JSON_TYPE(item) <> JSON_TYPE(CAST(item AS CHAR)) OR item <> CAST(CAST(item AS CHAR) AS JSON)))`;

interface Item {
  path: string;
  text: string;
}

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s,:{}[\]"]+/gs;

/** In the order in which the server extracts them: the elements of every array, and then the members of every object. */
function pathsOf(json: string): Item[] {
  const tokens = json.match(TOKEN) ?? [];
  const groups: Record<'[' | '{', Item[][]> = { '[': [[{ path: '$', text: tokens[0] ?? '' }]], '{': [] };
  let at = 0;
  function walk(path: string): void {
    const opening = tokens[at++];
    if (opening !== '[' && opening !== '{') return;
    const items: Item[] = [];
    groups[opening].push(items);
    while (!/^[\]}]$/.test(tokens[at] ?? ']')) {
      const inner = opening === '[' ? `${path}[${items.length}]` : `${path}.${tokens[at++]}`;
      items.push({ path: inner, text: tokens[at] ?? '' });
      walk(inner);
    }
    at++;
  }
  walk('$');
  return [...groups['['], ...groups['{']].flat();
}

/** No CAST leads to these types, but a column has them. */
const asColumn = (type: string, value: string): string =>
  `(SELECT JSON_EXTRACT(JSON_ARRAY(typed), '$[0]') FROM JSON_TABLE(JSON_ARRAY(${value}), '$[0]' COLUMNS (typed ${type} PATH '$')) one)`;

const BLOB_TYPES: Record<string, string> = { 249: 'TINYBLOB', 250: 'MEDIUMBLOB', 251: 'LONGBLOB', 252: 'BLOB' };

function binary(text: string): string {
  const [, code = '', base64 = ''] = /^base64:type(\d+):(.*)/s.exec(JSON.parse(text)) ?? [];
  const bytes = Buffer.from(base64, 'base64');
  const hex = bytes.toString('hex');
  if (code === '16') return asColumn(`BIT(${8 * bytes.length})`, String(BigInt(`0x${hex}`)));
  if (code === '254') return asColumn(`BINARY(${bytes.length})`, `X'${hex}'`);
  return BLOB_TYPES[code] ? asColumn(BLOB_TYPES[code], `X'${hex}'`) : `X'${hex}'`;
}

const TYPED: Record<string, (text: string) => string> = {
  DECIMAL: (text) => (text.includes('.') ? text : `${text}.`),
  DOUBLE: (text) => `CAST('${text}' AS DOUBLE)`,
  INTEGER: (text) => `CAST(${text} AS SIGNED)`,
  'UNSIGNED INTEGER': (text) => `CAST(${text} AS UNSIGNED)`,
  DATE: (text) => `CAST(${quotedText(JSON.parse(text))} AS DATE)`,
  TIME: (text) => `CAST(${quotedText(JSON.parse(text))} AS TIME(6))`,
  DATETIME: (text) => `CAST(${quotedText(JSON.parse(text))} AS DATETIME(6))`,
  TIMESTAMP: (text) => asColumn('TIMESTAMP(6)', quotedText(JSON.parse(text))),
};

/** SQL for the document. `parsed` is SQL for its text, and `types` what `typesLostIn` gave. */
export function withTypes(parsed: string, json: string, types: Record<string, string>): string {
  const items = pathsOf(json);
  const pairs = Object.entries(types).flatMap(([place, type]) => {
    const { path, text } = items[Number(place) - 1] as Item;
    return [quotedText(path), (TYPED[type] ?? binary)(text)];
  });
  return `JSON_SET(${parsed}, ${pairs.join(', ')})`;
}
