/** Dates and numbers as spreadsheets write them, rewritten as MySQL reads them. */

export const DATE_ORDERS = ['dmy', 'mdy'] as const;
export const DECIMAL_SIGNS = ['point', 'comma'] as const;

export type DateOrder = (typeof DATE_ORDERS)[number];
export type DecimalSign = (typeof DECIMAL_SIGNS)[number];

/** What a text means under each of the two readings. Nothing where it means nothing. */
export type Readings = [string | undefined, string | undefined];

const numberPattern = (group: string, sign: string): RegExp =>
  new RegExp(
    // In India, only the last group has three digits.
    `^([+-]?)(\\d*|[1-9]\\d{0,2}(?:([${group} '’\u00a0\u202f])(?:\\d{2,3}\\3)*\\d{3}))(?:[${sign}](\\d*))?(e[+-]?\\d+)?$`,
    'i',
  );
const NUMBERS = [numberPattern(',', '.'), numberPattern('.', ',')];

/** With a decimal point, and with a decimal comma. */
export function readNumber(typed: string): Readings {
  const text = typed.trim().replace(/^\u2212/, '-');
  return NUMBERS.map((pattern) => {
    const [, sign, whole = '', , fraction, exponent = ''] = pattern.exec(text) ?? [];
    if (!whole && !fraction) return undefined;
    return `${sign}${whole.replace(/\D/g, '') || '0'}${fraction ? `.${fraction}` : ''}${exponent}`;
  }) as Readings;
}

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const DAYS_IN = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +/i;
const DAY_AND_CLOCK = /^(.+?)(?:(?:,? +|T)(\d\d?:.*))?$/;
const CLOCK = /^(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)?\s*(?:([ap])\.?m\.?)?(Z|[+-]\d\d:\d\d)?$/i;

/** Whether a zero is allowed for the day or the month is for the server to say. */
export function isDay(year: number, month: number, day: number): boolean {
  const isLeap = month === 2 && year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  return month <= 12 && day <= (DAYS_IN[month - 1] ?? 31) + Number(isLeap);
}

const two = (part: string | number): string => String(part).padStart(2, '0');

/** Such as `14:05:00`. */
export function readClock(text: string): string | undefined {
  const [, hours, minutes = '', seconds = '00', fraction = '', half, zone = ''] = CLOCK.exec(text) ?? [];
  const typed = Number(hours);
  const isValid = (half ? typed >= 1 && typed <= 12 : typed < 24) && Number(minutes) < 60 && Number(seconds) < 60;
  const hour = half ? (typed % 12) + (/p/i.test(half) ? 12 : 0) : typed;
  return isValid ? `${two(hour)}:${minutes}:${seconds}${fraction}${zone.replace(/z/i, '+00:00')}` : undefined;
}

function monthOf(name = ''): number | undefined {
  const index = MONTHS.findIndex((month) => name.length >= 3 && month.startsWith(name.toLowerCase()));
  return index < 0 ? undefined : index + 1;
}

type Parts = [year?: string, month?: string | number, day?: string];

/** With the day first, and with the month first. */
function partsOf(day: string): [Parts, Parts] {
  const iso = /^(\d{4})([-/.])(\d\d?)\2(\d\d?)$|^(\d{4})(\d\d)(\d\d)$/.exec(day);
  const [, first, , second, year] = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})$/.exec(day) ?? [];
  if (year)
    return [
      [year, second, first],
      [year, first, second],
    ];
  const dayFirst = /^(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]([a-z]+)\.?,?[-/ ](\d{4})$/i.exec(day);
  const monthFirst = /^([a-z]+)\.?[- ](\d\d?)(?:st|nd|rd|th)?,?[- ](\d{4})$/i.exec(day);
  const only: Parts = iso
    ? [iso[1] ?? iso[5], iso[3] ?? iso[6], iso[4] ?? iso[7]]
    : [dayFirst?.[3] ?? monthFirst?.[3], monthOf(dayFirst?.[2] ?? monthFirst?.[1]), dayFirst?.[1] ?? monthFirst?.[2]];
  return [only, only];
}

/** With the day first, and with the month first. A year has to have four digits. */
export function readDate(typed: string): Readings {
  const text = typed
    .trim()
    .replace(/[\u00a0\u202f]/g, ' ')
    .replace(WEEKDAY, '');
  const [, date = '', time] = DAY_AND_CLOCK.exec(text) ?? [];
  const clock = time && readClock(time);
  return partsOf(date).map(([year, month, day]) =>
    year && month !== undefined && day && isDay(Number(year), Number(month), Number(day)) && (!time || clock)
      ? `${year}-${two(month)}-${two(day)}${clock ? ` ${clock}` : ''}`
      : undefined,
  ) as Readings;
}

/** Which of two readings a file has: the one that was given, or else the one that its values show. */
export class Convention<Name extends string> {
  /** For each reading, how many values allow no other. */
  readonly votes: [number, number] = [0, 0];
  /** The columns with a value that means one thing under each. */
  readonly doubted = new Set<string>();

  constructor(
    private readonly names: readonly [Name, Name],
    readonly given?: Name,
  ) {}

  /** While none is given, a value in doubt gets its first reading. */
  choose([first, second]: Readings, column: string): string | undefined {
    if (this.given) return this.given === this.names[0] ? first : second;
    if (first === second) return first;
    if (first !== undefined && second !== undefined) this.doubted.add(column);
    else this.votes[Number(first === undefined) as 0 | 1] += 1;
    return first ?? second;
  }

  /** Nothing if no value has shown it. */
  get found(): Name | undefined {
    const [first, second] = this.votes;
    return this.given ?? (first + second > 0 ? this.names[Number(second > first) as 0 | 1] : undefined);
  }

  /** Whether some value was taken otherwise than `found` takes it. */
  get wasMixed(): boolean {
    return this.votes[1] > 0 && this.votes[0] + this.doubted.size > 0;
  }
}
