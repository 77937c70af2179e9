import { DateTime } from 'luxon';
import { expect, test } from 'vitest';
import { UsageError } from '../../runbooks/resolve.js';
import { describeMoment, parseMoment } from '../../workflows/policy/moment.js';
import { isOpen, nextOpening, parseWeeklyTime, parseWindow } from '../../workflows/policy/weekly.js';
import { fc } from '../support/properties.js';

/** A Thursday, 23:30 in Berlin, three days before the clocks go forward there. */
const NOW = Date.parse('2027-03-25T22:30Z');
const at = (typed, zone = 'Europe/Berlin', now = NOW) => parseMoment('at', typed, zone, now).at.slice(0, 16);

test.each([
  ['02:00', '2027-03-26T01:00'],
  ['23:45', '2027-03-25T22:45'],
  ['2am', '2027-03-26T01:00'],
  ['12 AM', '2027-03-25T23:00'],
  ['12:15pm', '2027-03-26T11:15'],
  ['Tomorrow 02:00', '2027-03-26T01:00'],
  ['sat 2:00', '2027-03-27T01:00'],
  ['thursday 23:00', '2027-04-01T21:00'],
  ['2027-03-28 04:00', '2027-03-28T02:00'],
  ['2027-03-28T04:00:00.000Z', '2027-03-28T04:00'],
  ['2027-03-28T04:00+05:30', '2027-03-27T22:30'],
  ['02:00 utc', '2027-03-26T02:00'],
  ['9pm america/new_york', '2027-03-26T01:00'],
  ['+2h', '2027-03-26T00:30'],
  ['in 90 min', '2027-03-26T00:00'],
])('at=%s is %s in UTC', (typed, expected) => {
  expect(at(typed)).toBe(expected);
});

test.each([
  ['2', 'expected a time'],
  ['25:00', 'expected a time'],
  ['13pm', 'expected a time'],
  ['2027-03-28', 'expected a time'],
  ['04/03/2027 02:00', 'expected a time'],
  ['2027-02-30 02:00', 'there is no day'],
  ['someday 02:00', 'there is no day'],
  ['02:00 IST', 'not a zone with one meaning'],
  ['today 09:00', 'has passed'],
  ['2028-03-28 02:00', 'more than 90 days'],
  ['+99999999999999d', 'more than 90 days'],
  ['sun 02:30', 'skip that time on 2027-03-28'],
])('at=%s is refused', (typed, cause) => {
  expect(() => at(typed)).toThrow(cause);
});

test('a time that comes twice needs its offset', () => {
  const october = Date.parse('2027-10-20T00:00Z');
  expect(() => at('2027-10-31 02:30', 'Europe/Berlin', october)).toThrow('twice on 2027-10-31. Add +02:00 or +01:00');
  expect(at('2027-10-31 02:30 +01:00', 'Europe/Berlin', october)).toBe('2027-10-31T01:30');
});

test('a time is shown back with both its days', () => {
  expect(describeMoment(parseMoment('at', '00:30', 'Europe/Berlin', NOW))).toBe(
    'Fri 26 Mar 2027 at 00:30 in Europe/Berlin, which is Thu 25 Mar 2027 at 23:30 UTC',
  );
});

const zones = fc.constantFrom('UTC', 'Europe/Berlin', 'America/Santiago', 'Australia/Lord_Howe', 'Asia/Kathmandu');
const inYear = fc.integer({ min: 0, max: 365 * 48 }).map((halfHours) => NOW + halfHours * 1_800_000);

test('whatever is typed, it is a time ahead or a usage error', () => {
  const part = fc.constantFrom(
    '2',
    '02',
    ':',
    ':30',
    ' ',
    'am',
    'T',
    'Z',
    'sat',
    '+',
    '-',
    '2027-04-01',
    'h',
    '/',
    'UTC',
    '14:00',
  );
  fc.assert(
    fc.property(fc.array(part, { maxLength: 6 }), zones, (parts, zone) => {
      try {
        const moment = parseMoment('at', parts.join(''), zone, NOW);
        expect(Date.parse(moment.at)).toBeGreaterThan(NOW);
        expect(describeMoment(moment)).not.toContain('Invalid');
      } catch (error) {
        expect(error).toBeInstanceOf(UsageError);
      }
    }),
  );
});

test("a time that is read off a zone's clocks is read back as that time, unless it is one of two", () => {
  fc.assert(
    fc.property(inYear, zones, (time, zone) => {
      const typed = DateTime.fromMillis(time, { zone }).toFormat('yyyy-MM-dd HH:mm');
      try {
        expect(Date.parse(parseMoment('at', typed, zone, time - 86_400_000).at)).toBe(time);
      } catch (error) {
        expect(error.message).toContain('twice');
      }
    }),
  );
});

test.each([
  ['Sat,Sun 22:00-04:00 Europe/Berlin', '2027-03-27T20:59Z', false],
  ['Sat,Sun 22:00-04:00 Europe/Berlin', '2027-03-27T21:00Z', true],
  ['Sat,Sun 22:00-04:00 Europe/Berlin', '2027-03-28T01:59Z', true],
  ['Sat,Sun 22:00-04:00 Europe/Berlin', '2027-03-28T02:00Z', false],
  ['Sat,Sun 22:00-04:00 Europe/Berlin', '2027-03-29T01:00Z', true],
  ['Sat,Sun 22:00-04:00 Europe/Berlin', '2027-03-27T01:00Z', false],
  ['fri – mon 0:00 – 24:00 utc', '2027-03-29T23:59Z', true],
  ['fri – mon 0:00 – 24:00 utc', '2027-03-30T00:00Z', false],
])('the window %s at %s is open: %s', (window, time, open) => {
  expect(isOpen([parseWindow(window)], Date.parse(time))).toBe(open);
});

test.each([
  'Sat 02:00-04:00',
  'Sat 02:00-04:00 CET',
  'Sat 02:00 UTC',
  'Sat 02:00-02:00 UTC',
  'S 02:00-04:00 UTC',
  'Mon-x 02:00-04:00 UTC',
  '02:00-25:00 UTC',
])('%s is no window', (text) => {
  expect(parseWindow(text)).toBeUndefined();
});

test('a weekly time has no end', () => {
  expect(parseWeeklyTime('Mon-Wed,Sun 08:05 UTC')).toMatchObject({ days: [1, 2, 3, 7], minutes: 485 });
  expect(parseWeeklyTime('daily 08:00-09:00 UTC')).toBeUndefined();
});

test('the next opening is ahead, is open for every cluster, and a lone window always has one', () => {
  const window = fc
    .tuple(fc.constantFrom('daily', 'Sun', 'Tue-Thu'), fc.nat(23), fc.integer({ min: 1, max: 23 }), zones)
    .map(([days, hour, hours, zone]) => parseWindow(`${days} ${hour}:00-${(hour + hours) % 24}:00 ${zone}`));
  fc.assert(
    fc.property(fc.array(window, { minLength: 1, maxLength: 2 }), inYear, (windows, time) => {
      const opens = nextOpening(
        windows.map((each) => [each]),
        time,
      );
      if (opens === undefined) return windows.length === 2;
      expect(opens).toBeGreaterThan(time);
      expect(windows.map((each) => isOpen([each], opens))).not.toContain(false);
    }),
    { numRuns: 60 },
  );
});
