/** A time as people type it, and as it is shown back to them. */
import { DateTime } from 'luxon';
import { parseDuration } from '../../adapters/units.js';
import { describeParameters } from '../../runbooks/kit/parameters.js';
import type { Runbook } from '../../runbooks/kit/runbook.js';
import { UsageError } from '../../runbooks/resolve.js';
import { parseDay, parseZone } from './weekly.js';

export interface Moment {
  at: string;
  /** The one in which it was meant. */
  zone: string;
}

const FURTHEST_DAYS = 90;
/** Which way a time without a date is looked for: 1 is ahead, and -1 is back. */
type Direction = 1 | -1;
const formsOf = (direction: Direction): string =>
  `${direction > 0 ? '02:00, tomorrow 02:00, sat 2am, 2027-01-31 02:00 or +2h' : '14:05, yesterday 14:05:30, 2027-01-31 14:05 or 2h ago'}, and a zone such as Europe/Berlin or UTC may follow`;
const WALL_CLOCK =
  /^(?:(?<day>\d{4}-\d\d-\d\d|[a-z]+)[\sT]\s*)?(?<hour>\d{1,2})(?::(?<minute>\d\d)(?::(?<second>\d\d)(?<fraction>\.\d+)?)?)?\s*(?<half>[ap]m\b)?\s*(?<zone>\S*)$/i;

/** Leaves no doubt about the day or the zone, whoever reads it. */
export function describeMoment({ at, zone }: Moment): string {
  const local = DateTime.fromISO(at, { zone, locale: 'en-US' });
  const format = `ccc d LLL yyyy 'at' HH:mm${local.second > 0 ? ':ss' : ''}`;
  const utc = `${local.toUTC().toFormat(format)} UTC`;
  return zone === 'UTC' ? utc : `${local.toFormat(format)} in ${zone}, which is ${utc}`;
}

/** `ownZone` is the person's, if it is known. Whatever could mean two times is refused. */
export function parseMoment(name: string, typed: string, ownZone: string | undefined, now: number): Moment {
  const [text, refuse] = [typed.trim(), refuser(name, typed)];
  const delay = parseDuration(text.replace(/^(\+|in\s)/i, ''));
  const { time, zone } =
    delay === undefined ? readWallClock(text, ownZone, now, refuse, 1) : { time: now + delay, zone: ownZone ?? 'UTC' };
  if (time > now + FURTHEST_DAYS * 86_400_000) refuse(`that is more than ${FURTHEST_DAYS} days away.`);
  const moment = { at: new Date(time).toISOString(), zone };
  return time > now ? moment : refuse(`${describeMoment(moment)}, has passed.`);
}

export function parsePastMoment(name: string, typed: string, ownZone: string | undefined, now: number): string {
  const [text, refuse] = [typed.trim(), refuser(name, typed)];
  const age = parseDuration(text.replace(/^-|\s+ago$/gi, ''));
  const { time, zone } =
    age === undefined ? readWallClock(text, ownZone, now, refuse, -1) : { time: now - age, zone: 'UTC' };
  if (time < 0) refuse('that is too long ago.');
  const at = new Date(time).toISOString();
  return time <= now ? at : refuse(`${describeMoment({ at, zone })}, is still to come.`);
}

/** The parameters as typed, with each time among them as an instant. The zone is asked for only if there is one. */
export async function pinTimes(
  { params }: Pick<Runbook, 'params'>,
  typed: ReadonlyMap<string, string>,
  zoneOf: () => Promise<string | undefined> = async () => undefined,
): Promise<ReadonlyMap<string, string>> {
  const times = describeParameters(params).filter(({ kind, name }) => kind === 'time' && typed.has(name));
  if (times.length === 0) return typed;
  const [zone, now] = [await zoneOf(), Date.now()];
  const pinned = times.map(({ name }) => [name, parsePastMoment(name, typed.get(name) as string, zone, now)] as const);
  return new Map([...typed, ...pinned]);
}

const refuser =
  (name: string, typed: string) =>
  (problem: string): never => {
    throw new UsageError(`${name}=${typed}: ${problem}`, undefined, {
      [name]: problem.replace(/^./, (first) => first.toUpperCase()),
    });
  };

function readWallClock(
  text: string,
  ownZone: string | undefined,
  now: number,
  refuse: (problem: string) => never,
  direction: Direction,
): { time: number; zone: string } {
  const parts = WALL_CLOCK.exec(text)?.groups ?? {};
  const half = parts.half?.toLowerCase();
  const typedHour = Number(parts.hour);
  const clock = {
    hour: half ? (typedHour % 12) + (half === 'pm' ? 12 : 0) : typedHour,
    minute: Number(parts.minute ?? 0),
    second: Number(parts.second ?? 0),
    // A transaction is found by its millisecond. No run starts that exactly.
    millisecond: direction > 0 ? 0 : Number((parts.fraction ?? '.').slice(1, 4).padEnd(3, '0')),
  };
  const isClock = half ? typedHour >= 1 && typedHour <= 12 : parts.minute !== undefined && typedHour < 24;
  if (!isClock || clock.minute > 59 || clock.second > 59) refuse(`expected a time such as ${formsOf(direction)}.`);

  const zone = parts.zone ? readZone(parts.zone) : ownZone;
  if (!zone && parts.zone) refuse(`"${parts.zone}" is not a zone with one meaning. Use a name such as Europe/Berlin.`);
  if (!zone) return refuse('your time zone is not known, so add one, such as Europe/Berlin or UTC.');
  const candidates = daysMeantBy(parts.day, DateTime.fromMillis(now, { zone }), direction).map((day) => day.set(clock));
  const time = candidates.find((candidate) => candidate.toMillis() > now === direction > 0) ?? candidates[0];
  if (!time?.isValid) return refuse(`there is no day "${parts.day}". Write a time such as ${formsOf(direction)}.`);
  if (time.hour !== clock.hour || time.minute !== clock.minute)
    refuse(`the clocks in ${zone} skip that time on ${time.toISODate()}.`);
  const offsets = time.getPossibleOffsets().map((each) => each.toFormat('ZZ'));
  if (offsets.length > 1)
    refuse(`the clocks in ${zone} show that time twice on ${time.toISODate()}. Add ${offsets.join(' or ')}.`);
  return { time: time.toMillis(), zone };
}

function readZone(text: string): string | undefined {
  const [, offset] = /^(?:utc)?([+-](?:0\d|1[0-4]):[0-5]\d)$/i.exec(text) ?? [];
  return offset ? `UTC${offset}` : parseZone(text);
}

/** In the order in which they are tried: a time without a date is the nearest such time in that direction. */
function daysMeantBy(text: string | undefined, now: DateTime, direction: Direction): DateTime[] {
  const noon = now.set({ hour: 12, millisecond: 0 });
  const after = (...days: number[]): DateTime[] => days.map((count) => noon.plus({ days: count * direction }));
  if (text === undefined) return after(0, 1);
  if (/^\d/.test(text)) return [DateTime.fromISO(`${text}T12:00`, { zone: now.zone })];
  if (/^today$/i.test(text)) return after(0);
  if (text.toLowerCase() === (direction > 0 ? 'tomorrow' : 'yesterday')) return after(1);
  const weekday = parseDay(text);
  const ahead = weekday && ((weekday - now.weekday) * direction + 7) % 7;
  return ahead === undefined ? [] : after(ahead, ahead + 7);
}
