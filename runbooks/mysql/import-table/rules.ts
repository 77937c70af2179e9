/** The values that MySQL would change without so much as a warning. For all others, its warnings are the check. */
import type { FieldRule } from '../../../adapters/csv/scanner.js';
import type { Column } from '../../../adapters/mysql/columns.js';

const [ZERO, NINE] = [48, 57];
const TEXT_TYPES = /char|text|binary|blob|^set$/;
const WHOLE = /^ *[+-]?\d+(\.0*)? *$/;
const DATE = /^ *(\d{8}|\d{4}-\d\d?-\d\d?)([ T]\d\d?:\d\d(:\d\d(\.\d+)?)?([+-]\d\d:\d\d)?)? *$/;
const TIME = /^ *-?\d{1,3}:\d\d(:\d\d(\.\d+)?)? *$/;

type Judge = (text: string) => string | undefined;

const shaped =
  (pattern: RegExp, what: string): Judge =>
  (text) =>
    pattern.test(text) ? undefined : `is not ${what}`;

function withinScale(scale: number): Judge {
  const tooFine = new RegExp(`\\.\\d{${scale}}0*[1-9]|e-`, 'i');
  return (text) => (tooFine.test(text) ? 'would be rounded' : undefined);
}

/** A number would be taken for a position in the list. */
function listed({ declared }: Column): Judge {
  const members = [...declared.matchAll(/'((?:[^']|'')*)'/g)].map(([, member]) => member);
  return (text) => (WHOLE.test(text) && !members.includes(text) ? 'is not one of its values' : undefined);
}

function judgesOf(column: Column): Judge[] {
  const { type, scale } = column;
  const rounding = scale === null ? [] : [withinScale(scale)];
  if (/^((tiny|small|medium|big)?int|bit)$/.test(type)) return [shaped(WHOLE, 'a whole number')];
  if (/^(date|datetime|timestamp)$/.test(type))
    return [shaped(DATE, 'a date such as 2027-01-31 or 2027-01-31 14:05:00'), ...rounding];
  if (type === 'time') return [shaped(TIME, 'a time such as 14:05:00'), ...rounding];
  if (type === 'year') return [shaped(/^ *\d{4} *$/, 'a year of four digits')];
  if (type === 'float' || type === 'double') return rounding;
  return type === 'enum' || type === 'set' ? [listed(column)] : [];
}

function isDigits(bytes: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) if ((bytes[at] as number) < ZERO || (bytes[at] as number) > NINE) return false;
  return true;
}

export function ruleFor(column: Column): FieldRule {
  const { name, type, declared, nullable, counts } = column;
  const emptyIsNull = (nullable || counts) && !TEXT_TYPES.test(type) && !/^enum.*[(,]''[,)]/.test(declared);
  const [judges, takesDigits] = [judgesOf(column), type.endsWith('int')];
  if (judges.length === 0) return { emptyIsNull };
  return {
    emptyIsNull,
    check(bytes, start, end) {
      // Most values are plain integers, and for those no string is made.
      if (takesDigits && isDigits(bytes, start, end)) return undefined;
      const text = bytes.toString('latin1', start, end);
      for (const judge of judges) {
        const problem = judge(text);
        if (problem) return `the value for ${name} (${declared.slice(0, 60)}) ${problem}`;
      }
      return undefined;
    },
  };
}
