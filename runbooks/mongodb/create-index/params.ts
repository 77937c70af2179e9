import type { Index } from '../../../adapters/mongodb/indexes.js';
import { param, type ValuesOf } from '../../kit/parameters.js';
import { tableParam } from '../../kit/schema.js';

const KIND = /^(-?1|text|hashed|2d|2dsphere)$/;
const MOST_FIELDS = 32;

/** Such as `customer:1,at:-1`, with or without the braces and quotes that mongosh would have. */
export function parseKeys(text: string): Index['key'] | undefined {
  const pairs = text
    .replace(/^\{(.*)\}$/s, '$1')
    .split(',')
    .map((pair) => pair.split(':').map((part) => part.trim().replace(/^["'“”‘’](.*)["'“”‘’]$/, '$1')));
  const fields = pairs.map(([field = '']) => field);
  const isSound =
    pairs.every(([, kind = '1', more]) => KIND.test(kind) && more === undefined) &&
    // JavaScript would put a field that is a number first, and the order is what matters.
    fields.every((field) => /^[^{}"'$][^{}"']*$|^\$\*\*$/.test(field) && !/^\d+$|^\.|\.$|\.\./.test(field)) &&
    new Set(fields).size === fields.length &&
    fields.length <= MOST_FIELDS;
  return isSound ? Object.fromEntries(pairs.map(([field, kind = '1']) => [field, Number(kind) || kind])) : undefined;
}

function parseFilter(text: string): string | undefined {
  try {
    const filter: unknown = JSON.parse(text.replace(/[“”]/g, '"'));
    return filter?.constructor === Object ? JSON.stringify(filter) : undefined;
  } catch {
    return undefined;
  }
}

export const params = {
  collection: tableParam('The collection, as database.collection. It has to exist.', 'database.collection'),
  keys: param.custom(
    { kind: 'name', description: 'Its fields in order, such as customer:1,at:-1.' },
    'different fields, each with 1, -1, text, hashed, 2d or 2dsphere, such as customer:1,at:-1',
    parseKeys,
  ),
  name: param
    .custom({ kind: 'name', description: "Default: MongoDB's, such as customer_1_at_-1." }, 'a name', (text) =>
      // dropIndexes takes a star for every index.
      text && text !== '*' ? text : undefined,
    )
    .optional(),
  unique: param.boolean('Whether it forbids duplicates. Default: no.').optional(),
  sparse: param.boolean('Whether it leaves out documents that lack its fields. Default: no.').optional(),
  partial: param
    .custom(
      { kind: 'name', description: 'A filter in JSON. Only documents that match are indexed.' },
      `a JSON object in single quotes, such as '{"open": true}'`,
      parseFilter,
    )
    .optional(),
  quorum: param
    .choice('Who has to finish the build before it is committed. Default: voters.', ['voters', 'majority'])
    .optional(),
  without: param.members('Dead members to leave out, separated by commas.'),
};

export type Params = ValuesOf<typeof params>;
