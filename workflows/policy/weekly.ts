/** Times that come round every week: maintenance windows, and the readiness report. */
import { DateTime, IANAZone } from 'luxon';

export interface WeeklyTime {
  /** 1 is Monday, and 7 is Sunday. */
  days: number[];
  /** After midnight, on the zone's clocks. */
  minutes: number;
  zone: string;
  /** As it was written. */
  text: string;
}

/** It opens on its days, and may close on the next. */
export interface Window extends WeeklyTime {
  endMinutes: number;
}

const DAY_NAMES = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];
const DAY_MINUTES = 24 * 60;

export const parseDay = (text: string): number | undefined =>
  (text.length >= 3 && DAY_NAMES.findIndex((name) => name.startsWith(text.toLowerCase())) + 1) || undefined;

/** Abbreviations are refused: IST, CST and BST each mean several zones. */
export function parseZone(text: string): string | undefined {
  if (/^(utc|z)$/i.test(text)) return 'UTC';
  if (!text.includes('/') || !IANAZone.isValidZone(text)) return undefined;
  const spelt = new Intl.DateTimeFormat('en', { timeZone: text }).resolvedOptions().timeZone;
  return spelt.toLowerCase() === text.toLowerCase() ? spelt : text;
}

function parseDays(text: string): number[] | undefined {
  if (/^daily$/i.test(text)) return [1, 2, 3, 4, 5, 6, 7];
  const days = new Set<number>();
  for (const part of text.split(',')) {
    const ends = part.split('-').map(parseDay);
    const [first, last = first] = ends;
    if (!first || !last || ends.length > 2 || ends.includes(undefined)) return undefined;
    for (let step = 0; step <= (last - first + 7) % 7; step++) days.add(((first - 1 + step) % 7) + 1);
  }
  return [...days];
}

function parseClock(text: string): number | undefined {
  const [, hours, minutes] = /^(\d{1,2}):([0-5]\d)$/.exec(text) ?? [];
  const total = Number(hours) * 60 + Number(minutes);
  return total <= DAY_MINUTES ? total : undefined;
}

function parseParts(text: string): { time: WeeklyTime; rest: string[] } | undefined {
  const tidy = text.replace(/[\u2010-\u2015]/g, '-').replace(/\s*([,-])\s*/g, '$1');
  const [dayText = '', clocks = '', zoneText = '', extra] = tidy.trim().split(/\s+/);
  const [start = '', ...rest] = clocks.split('-');
  const [days, minutes, zone] = [parseDays(dayText), parseClock(start), parseZone(zoneText)];
  if (!days || minutes === undefined || minutes === DAY_MINUTES || !zone || extra) return undefined;
  return { time: { days, minutes, zone, text }, rest };
}

/** Such as `Mon-Fri 08:00 Europe/Berlin`. */
export function parseWeeklyTime(text: string): WeeklyTime | undefined {
  const parts = parseParts(text);
  return parts?.rest.length === 0 ? parts.time : undefined;
}

/** Such as `Sat,Sun 22:00-04:00 UTC`. */
export function parseWindow(text: string): Window | undefined {
  const { time, rest = [] } = parseParts(text) ?? {};
  const end = rest.length === 1 ? parseClock(rest[0] as string) : undefined;
  if (!time || end === undefined || end === time.minutes) return undefined;
  return { ...time, endMinutes: end > time.minutes ? end : end + DAY_MINUTES };
}

/** The window's openings and closings, from the day before `time` until two weeks after it. */
function occurrences({ days, minutes, endMinutes, zone }: Window, time: number): [number, number][] {
  const today = DateTime.fromMillis(time, { zone }).startOf('day');
  const on = (day: DateTime, after: number): number =>
    day
      .plus({ days: Math.floor(after / DAY_MINUTES) })
      .set({ hour: Math.floor((after % DAY_MINUTES) / 60), minute: after % 60 })
      .toMillis();
  return (
    Array.from({ length: 16 }, (_, index) => today.plus({ days: index - 1 }))
      .filter(({ weekday }) => days.includes(weekday))
      .map((day): [number, number] => [on(day, minutes), on(day, endMinutes)])
      // Clocks that go forward can skip a whole window.
      .filter(([opens, closes]) => opens < closes)
  );
}

/** A cluster without windows is always open. */
export const isOpen = (windows: Window[], time: number): boolean =>
  windows.length === 0 ||
  windows.some((window) => occurrences(window, time).some(([opens, closes]) => opens <= time && time < closes));

/** The next opening of a window at which every one of the clusters is open. */
export function nextOpening(ofEachCluster: Window[][], time: number): number | undefined {
  const distinct = [...new Map(ofEachCluster.map((windows) => [JSON.stringify(windows), windows])).values()];
  return distinct
    .flat()
    .flatMap((window) => occurrences(window, time).map(([opens]) => opens))
    .sort((a, b) => a - b)
    .find((opens) => opens > time && distinct.every((windows) => isOpen(windows, opens)));
}

/** When it last came round, no later than `time`. */
export function lastBefore({ days, minutes, zone }: WeeklyTime, time: number): number {
  const today = DateTime.fromMillis(time, { zone })
    .set({ hour: Math.floor(minutes / 60), minute: minutes % 60 })
    .startOf('minute');
  const week = Array.from({ length: 8 }, (_, back) => today.minus({ days: back }));
  return (week.find((day) => days.includes(day.weekday) && day.toMillis() <= time) as DateTime).toMillis();
}
