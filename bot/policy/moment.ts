/** A time in the future, as people type it and as it is shown back to them. */
import { DateTime } from 'luxon';
import { parseDuration, UsageError } from '../../runbooks/registry.js';
import { parseDay, parseZone } from './weekly.js';

export interface Moment {
  at: string;
  /** The one in which it was meant. */
  zone: string;
}

const FURTHEST_DAYS = 90;
const FORMS =
  '02:00, tomorrow 02:00, sat 2am, 2027-01-31 02:00 or +2h, and a zone such as Europe/Berlin or UTC may follow';
const WALL_CLOCK =
  /^(?:(?<day>\d{4}-\d\d-\d\d|[a-z]+)[\sT]\s*)?(?<hour>\d{1,2})(?::(?<minute>\d\d)(?::(?<second>\d\d)(?:\.\d+)?)?)?\s*(?<half>[ap]m\b)?\s*(?<zone>\S*)$/i;

/** Leaves no doubt about the day or the zone, whoever reads it. */
export function describeMoment({ at, zone }: Moment): string {
  const local = DateTime.fromISO(at, { zone, locale: 'en-US' });
  const format = `ccc d LLL yyyy 'at' HH:mm${local.second > 0 ? ':ss' : ''}`;
  const utc = `${local.toUTC().toFormat(format)} UTC`;
  return zone === 'UTC' ? utc : `${local.toFormat(format)} in ${zone}, which is ${utc}`;
}

/** `ownZone` is the person's, if it is known. Whatever could mean two times is refused. */
export function parseMoment(name: string, typed: string, ownZone: string | undefined, now: number): Moment {
  const refuse = (problem: string): never => {
    throw new UsageError(`${name}=${typed}: ${problem}`, undefined, name);
  };
  const text = typed.trim();
  const delay = parseDuration(text.replace(/^(\+|in\s)/i, ''));
  const { time, zone } =
    delay === undefined ? readWallClock(text, ownZone, now, refuse) : { time: now + delay, zone: ownZone ?? 'UTC' };
  if (time > now + FURTHEST_DAYS * 86_400_000) refuse(`that is more than ${FURTHEST_DAYS} days away.`);
  const moment = { at: new Date(time).toISOString(), zone };
  return time > now ? moment : refuse(`${describeMoment(moment)}, has passed.`);
}

function readWallClock(
  text: string,
  ownZone: string | undefined,
  now: number,
  refuse: (problem: string) => never,
): { time: number; zone: string } {
  const parts = WALL_CLOCK.exec(text)?.groups ?? {};
  const half = parts.half?.toLowerCase();
  const typedHour = Number(parts.hour);
  const clock = {
    hour: half ? (typedHour % 12) + (half === 'pm' ? 12 : 0) : typedHour,
    minute: Number(parts.minute ?? 0),
    second: Number(parts.second ?? 0),
  };
  const isClock = half ? typedHour >= 1 && typedHour <= 12 : parts.minute !== undefined && typedHour < 24;
  if (!isClock || clock.minute > 59 || clock.second > 59) refuse(`expected a time such as ${FORMS}.`);

  const zone = parts.zone ? readZone(parts.zone) : ownZone;
  if (!zone && parts.zone) refuse(`"${parts.zone}" is not a zone with one meaning. Use a name such as Europe/Berlin.`);
  if (!zone) return refuse('your time zone is not known, so add one, such as Europe/Berlin or UTC.');
  const candidates = daysMeantBy(parts.day, DateTime.fromMillis(now, { zone })).map((day) => day.set(clock));
  const time = candidates.find((candidate) => candidate.toMillis() > now) ?? candidates[0];
  if (!time?.isValid) return refuse(`there is no day "${parts.day}". Write a time such as ${FORMS}.`);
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

/** In the order in which they are tried: a time without a date is the next such time. */
function daysMeantBy(text: string | undefined, now: DateTime): DateTime[] {
  const noon = now.set({ hour: 12, millisecond: 0 });
  const after = (...days: number[]): DateTime[] => days.map((count) => noon.plus({ days: count }));
  if (text === undefined) return after(0, 1);
  if (/^\d/.test(text)) return [DateTime.fromISO(`${text}T12:00`, { zone: now.zone })];
  if (/^to(day|morrow)$/i.test(text)) return after(/day/i.test(text) ? 0 : 1);
  const weekday = parseDay(text);
  const ahead = weekday && (weekday - now.weekday + 7) % 7;
  return ahead === undefined ? [] : after(ahead, ahead + 7);
}
