/** Whether one type of column holds every value of another, unchanged. */

import type { Column } from '../columns.js';

type Typed = Pick<Column, 'type' | 'declared' | 'scale' | 'collation'>;

const INTEGER_BITS: Record<string, bigint> = { tinyint: 8n, smallint: 16n, mediumint: 24n, int: 32n, bigint: 64n };
const LOB_BYTES: Record<string, number> = { tiny: 2 ** 8 - 1, '': 2 ** 16 - 1, medium: 2 ** 24 - 1, long: 2 ** 32 - 1 };

export const lengthOf = ({ declared }: Typed): number => Number(/\((\d+)/.exec(declared)?.[1]);
const isUnsigned = ({ declared }: Typed): boolean => / unsigned/.test(declared);
const charsetOf = ({ collation }: Typed): string => collation?.split('_')[0] ?? 'binary';

/** Nothing for a type that is not one of whole numbers. */
export function rangeOf(column: Typed): [least: bigint, most: bigint] | undefined {
  const bits = INTEGER_BITS[column.type];
  if (!bits) return undefined;
  return isUnsigned(column) ? [0n, 2n ** bits - 1n] : [-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n];
}

/** Of an ENUM or a SET. */
export const valuesOf = ({ declared }: Typed): string[] =>
  [...declared.matchAll(/'((?:[^']|'')*)'/g)].map(([, value = '']) =>
    value.replaceAll("''", "'").replaceAll('\\\\', '\\'),
  );

const lobOf = ({ type }: Typed): number | undefined => LOB_BYTES[/^(\w*)(?:text|blob)$/.exec(type)?.[1] ?? 'none'];

/** Of a column that holds strings. */
export const capacityOf = (column: Typed): { most: number; unit: 'bytes' | 'characters' } => ({
  most: lobOf(column) ?? lengthOf(column),
  unit: column.type.endsWith('char') ? 'characters' : 'bytes',
});

function holdsNumbers(old: Typed, now: Typed): boolean {
  const [from, to] = [rangeOf(old), rangeOf(now)];
  if (from && to) return to[0] <= from[0] && to[1] >= from[1];
  if (isUnsigned(now) && !isUnsigned(old)) return false;
  if (now.declared.startsWith('double') && now.scale === null) return /^(float|double)$/.test(old.type);
  const whole = from ? String(from[1]).length : lengthOf(old) - Number(old.scale);
  return (
    now.type === 'decimal' &&
    (from !== undefined || old.type === 'decimal') &&
    Number(now.scale) >= Number(old.scale) &&
    lengthOf(now) - Number(now.scale) >= whole
  );
}

function holdsStrings(old: Typed, now: Typed): boolean {
  const isCounted = ({ type }: Typed): boolean => /^(var)?(char|binary)$/.test(type);
  const isSameCharset = charsetOf(old) === charsetOf(now);
  if (!isSameCharset && (charsetOf(now) !== 'utf8mb4' || !old.collation)) return false;
  if (/^(enum|set)$/.test(now.type))
    return old.type === now.type && valuesOf(old).every((value) => valuesOf(now).includes(value));
  // CHAR drops spaces at the end, and BINARY adds zeros there.
  if (now.type === 'binary') return old.declared === now.declared;
  if (isCounted(now))
    return isCounted(old) && lengthOf(now) >= lengthOf(old) && (now.type !== 'char' || old.type === 'char');
  const widest = (old.collation && !isSameCharset) || (old.collation && isCounted(old)) ? 4 : 1;
  return (lobOf(now) ?? 0) >= (isCounted(old) ? lengthOf(old) : (lobOf(old) ?? Infinity)) * widest;
}

function holdsTimes(old: Typed, now: Typed): boolean {
  if (old.type === 'date') return now.type === 'datetime';
  return (
    /^(datetime|timestamp|time)$/.test(old.type) && old.type === now.type && Number(now.scale) >= Number(old.scale)
  );
}

export const holdsAllOf = (old: Typed, now: Typed): boolean =>
  (old.declared === now.declared && charsetOf(old) === charsetOf(now)) ||
  [holdsNumbers, holdsStrings, holdsTimes].some((holds) => holds(old, now));
