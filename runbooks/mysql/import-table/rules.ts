/** What each column takes, unchanged. Keys and constraints are left to the server, whose warnings are the check. */

import iconv from 'iconv-lite';
import {
  Convention,
  DATE_ORDERS,
  type DateOrder,
  DECIMAL_SIGNS,
  type DecimalSign,
  isDay,
  readClock,
  readDate,
  readNumber,
} from '../../../adapters/csv/notation.js';
import { type FieldRule, unescaped } from '../../../adapters/csv/scanner.js';
import type { Column } from '../../../adapters/mysql/columns.js';
import { capacityOf, lengthOf, rangeOf, valuesOf } from '../../../adapters/mysql/schema/column-types.js';

export interface Notation {
  dates?: DateOrder;
  decimal?: DecimalSign;
}

export class Conventions {
  readonly dates: Convention<DateOrder>;
  readonly decimal: Convention<DecimalSign>;
  /** Some number in doubt is not as MySQL would take it either. */
  doubtsComma = false;

  /** Spreadsheets save with semicolons where the comma is the decimal sign. */
  constructor(
    given: Notation,
    readonly hasSemicolons: boolean,
  ) {
    [this.dates, this.decimal] = [
      new Convention(DATE_ORDERS, given.dates),
      new Convention(DECIMAL_SIGNS, given.decimal),
    ];
  }
}

/** `isPlain` passes most values without making a string of them. `read` gives a problem, or the value to load. */
interface Kind {
  isPlain?(bytes: Buffer, start: number, end: number): boolean;
  read(text: string): string | { text: string } | undefined;
}

const [ZERO, NINE, POINT, MINUS] = [48, 57, 46, 45];
const TEXT_TYPES = /char|text|binary|blob|^set$/;
const WHOLE = /^[+-]?\d+(\.0*)?$/;
const DURATION = /^-?\d{1,3}:[0-5]\d(:[0-5]\d(\.\d+)?)?$/;

/** Where the digits that begin here end. */
function afterDigits(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && (bytes[at] as number) >= ZERO && (bytes[at] as number) <= NINE) at++;
  return at;
}

const isTooFine = (text: string, { scale }: Column): boolean =>
  scale !== null && /[1-9]/.test(/\.(\d+)/.exec(text)?.[1]?.slice(scale) ?? '');

function integers(column: Column, conventions: Conventions): Kind {
  const [least, most] = rangeOf(column) ?? [0n, 2n ** BigInt(lengthOf(column)) - 1n];
  const [safeDigits, isFlag] = [String(most).length - 1, /^(tinyint|bit)\(1\)/.test(column.declared)];
  return {
    isPlain: (bytes, start, end) => end - start <= safeDigits && afterDigits(bytes, start, end) === end,
    read(typed) {
      if (isFlag && /^(true|false)$/i.test(typed)) return { text: /^t/i.test(typed) ? '1' : '0' };
      const readings = readNumber(typed);
      // 1,234 can only be a thousand here, and so can 1.234 among semicolons.
      const other = Number(!conventions.hasSemicolons) as 0 | 1;
      if (readings.every(Boolean) && !conventions.decimal.given && !WHOLE.test(readings[other] as string))
        readings[other] = undefined;
      const text = chooseNumber(readings, typed, column, conventions);
      if (!text || !WHOLE.test(text)) return 'is not a whole number';
      const value = BigInt(text.replace(/\..*/, ''));
      return value < least || value > most ? 'is out of range' : { text: String(value) };
    },
  };
}

function chooseNumber(
  readings: ReturnType<typeof readNumber>,
  typed: string,
  { name }: Column,
  all: Conventions,
): string | undefined {
  all.doubtsComma ||= typed.includes(',') && readings.every(Boolean);
  return all.decimal.choose(readings, name);
}

function fractions(column: Column, conventions: Conventions): Kind {
  const { scale, type, declared } = column;
  const [wholeDigits, isSigned] = [scale === null ? 38 : lengthOf(column) - scale, !declared.includes('unsigned')];
  const { decimal } = conventions;
  return {
    isPlain(bytes, from, end) {
      const start = from + Number(isSigned && bytes[from] === MINUS);
      const point = afterDigits(bytes, start, end);
      if (point === start || point - start > wholeDigits) return false;
      if (point === end) return true;
      const places = end - point - 1;
      if (bytes[point] !== POINT || decimal.given === 'comma' || places > (scale ?? places)) return false;
      if (afterDigits(bytes, point + 1, end) !== end) return false;
      if (places === 3 && point - start <= 3 && bytes[start] !== ZERO) decimal.doubted.add(column.name);
      else decimal.votes[0] += 1;
      return true;
    },
    read(typed) {
      const text = chooseNumber(readNumber(typed), typed, column, conventions);
      if (!text) return `is not a number${decimal.given ? ` with a decimal ${decimal.given}` : ''}`;
      const size = Number(text);
      if ((size < 0 && !isSigned) || !Number.isFinite(size)) return 'is out of range';
      // The server knows what a power of ten comes to in a DECIMAL, and says nothing of a FLOAT.
      if (/e/i.test(text))
        return type !== 'decimal' && scale !== null && /e-/i.test(text) ? 'would be rounded' : { text };
      if (scale !== null && text.replace(/^[+-]?0*|\..*/g, '').length > wholeDigits) return 'is out of range';
      return isTooFine(text, column) ? 'would be rounded' : { text };
    },
  };
}

const SHAPE = Buffer.from('0000-00-00 00:00:00');

function dates(column: Column, { dates: order }: Conventions): Kind {
  const { type, name } = column;
  const isInRange = (year: number): boolean => type !== 'timestamp' || year === 0 || (year >= 1969 && year <= 2038);
  return {
    isPlain(bytes, start, end) {
      if (end - start !== 10 && (end - start !== SHAPE.length || type === 'date')) return false;
      for (let at = start; at < end; at++) {
        const [byte, wanted] = [bytes[at] as number, SHAPE[at - start]];
        if (wanted === ZERO ? byte < ZERO || byte > NINE : byte !== wanted) return false;
      }
      const pair = (at: number): number =>
        ((bytes[start + at] as number) - ZERO) * 10 + (bytes[start + at + 1] as number) - ZERO;
      const year = 100 * pair(0) + pair(2);
      const isClock = end - start === 10 || (pair(11) < 24 && pair(14) < 60 && pair(17) < 60);
      return isClock && isInRange(year) && isDay(year, pair(5), pair(8));
    },
    read(typed) {
      const text = order.choose(readDate(typed), name);
      if (!text && /^\d\d?([-/.])\w+\1\d\d(?!\d)/.test(typed))
        return 'has a year of two digits, which could be of any century';
      if (!text)
        return `is not a date${order.given ? ` with the ${order.given === 'dmy' ? 'day' : 'month'} first` : ', such as 2027-01-31'}`;
      if (!isInRange(Number(text.slice(0, 4)))) return 'is out of range';
      if (type === 'date' && /[1-9]/.test(text.slice(10))) return 'has a time of day, which would be dropped';
      return isTooFine(text, column) ? 'would be rounded' : { text };
    },
  };
}

const times = (column: Column): Kind => ({
  read(typed) {
    const text = DURATION.test(typed) ? typed : /m\.?$/i.test(typed) && readClock(typed);
    if (!text) return 'is not a time such as 14:05:00';
    return isTooFine(text, column) ? 'would be rounded' : { text };
  },
});

/** A number would be taken for a position in the list. Which other spellings count is up to the collation. */
function listed(column: Column): Kind {
  const values = valuesOf(column);
  const isAmong = (text: string): boolean =>
    values.includes(text) || values.some((value) => value.localeCompare(text, 'en', { sensitivity: 'base' }) === 0);
  const isValid = (text: string): boolean => (column.type === 'set' ? text.split(',') : [text]).every(isAmong);
  return { read: (text) => (isValid(unescaped(text)) ? undefined : 'is not one of its values') };
}

const json: Kind = {
  read(text) {
    try {
      return void JSON.parse(unescaped(text));
    } catch {
      return 'is not JSON';
    }
  },
};

/** What a character set cannot hold. MySQL's latin1 is Windows-1252, with its gaps filled. */
const FOREIGN: Record<string, (text: string) => boolean> = {
  utf8mb3: (text) => /[\u{10000}-\u{10ffff}]/u.test(text),
  ascii: (text) => /\P{ASCII}/u.test(text),
  latin1: (text) => [...text.matchAll(/[^\0-\xff]/gu)].some(([sign]) => iconv.encode(sign, 'cp1252').includes('?')),
};

function strings(column: Column): Kind {
  const charset = column.collation?.split('_')[0] ?? 'binary';
  const [{ most, unit }, isForeign] = [capacityOf(column), FOREIGN[charset]];
  return {
    isPlain(bytes, start, end) {
      if (isForeign) for (let at = start; at < end; at++) if ((bytes[at] as number) > 127) return false;
      return end - start <= most;
    },
    read(typed) {
      const text = column.type === 'char' ? unescaped(typed).replace(/ +$/, '') : unescaped(typed);
      if (isForeign?.(text)) return `has a character that ${charset} lacks`;
      const isUtf8 = charset === 'binary' || charset.startsWith('utf8');
      return (unit === 'bytes' && isUtf8 ? Buffer.byteLength(text) : [...text].length) > most
        ? 'is too long'
        : undefined;
    },
  };
}

function kindOf(column: Column, conventions: Conventions): Kind | undefined {
  const { type } = column;
  if (/^((tiny|small|medium|big)?int|bit)$/.test(type)) return integers(column, conventions);
  if (/^(decimal|float|double)$/.test(type)) return fractions(column, conventions);
  if (/^(date|datetime|timestamp)$/.test(type)) return dates(column, conventions);
  if (type === 'time') return times(column);
  if (type === 'year') return { read: (text) => (/^\d{4}$/.test(text) ? undefined : 'is not a year of four digits') };
  if (type === 'enum' || type === 'set') return listed(column);
  if (type === 'json') return json;
  return TEXT_TYPES.test(type) ? strings(column) : undefined;
}

export function ruleFor(column: Column, conventions: Conventions): FieldRule {
  const { name, type, declared, nullable, counts } = column;
  const takesEmpty = TEXT_TYPES.test(type) || /^enum.*[(,]''[,)]/.test(declared);
  const about = (problem: string): string => `the value for ${name} (${declared.slice(0, 60)}) ${problem}`;
  const kind = kindOf(column, conventions);
  const isTrimmed = !/char|text|binary|blob/.test(type);
  return {
    emptyIsNull: (nullable || counts) && !takesEmpty,
    ifEmpty: takesEmpty ? undefined : about('is empty'),
    ifNull: nullable || counts || type === 'timestamp' ? undefined : about('is NULL'),
    check(bytes, start, end) {
      if (!kind || kind.isPlain?.(bytes, start, end)) return undefined;
      const text = bytes.toString('utf8', start, end);
      const verdict = kind.read(isTrimmed ? text.trim() : text);
      return typeof verdict === 'string' ? about(verdict) : verdict;
    },
  };
}
