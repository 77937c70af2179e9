import prettyMilliseconds from 'pretty-ms';

const DURATION_UNITS: [RegExp, number][] = [
  [/^(ms|msecs?|millis|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, 1000],
  [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, 3_600_000],
  [/^(d|days?)$/, 86_400_000],
];

function splitQuantity(text: string): [number, string] | undefined {
  const [, amount, unit] = /^(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)$/.exec(text.trim().toLowerCase()) ?? [];
  return amount && unit ? [Number(amount), unit] : undefined;
}

/** Milliseconds. A bare number is not a duration: guessing its unit could mean a thousand times the pause. */
export function parseDuration(text: string): number | undefined {
  const [amount, unit] = splitQuantity(text) ?? [0, ''];
  const factor = DURATION_UNITS.find(([pattern]) => pattern.test(unit))?.[1];
  return factor && Math.round(amount * factor);
}

/** Bytes. As in MySQL's own settings, `8G`, `8 GB` and `8GiB` all mean 8 × 1024³. */
export function parseSize(text: string): number | undefined {
  const [amount, unit] = splitQuantity(text) ?? [0, ''];
  const [, prefix] = /^([kmgt])(?:i?b|i)?$/.exec(unit) ?? [];
  return prefix ? Math.round(amount * 1024 ** ('kmgt'.indexOf(prefix) + 1)) : undefined;
}

export function formatSize(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(2))} ${['bytes', 'KB', 'MB', 'GB', 'TB'][power]}`;
}

export function formatDuration(ms: number): string {
  const text = prettyMilliseconds(Math.max(1, Math.round(ms)), { unitCount: 2 });
  return text.replace(/(\d)m\b/, '$1min').replace(/(\d)([a-z])/g, '$1 $2');
}

/** Such as `2027-01-31 14:05:00 UTC`, which a time parameter takes as it is. */
export const formatTime = (time: number | string, { milliseconds = false } = {}): string =>
  `${new Date(time)
    .toISOString()
    .replace('T', ' ')
    .slice(0, milliseconds ? 23 : 19)} UTC`;

export const formatAge = (time: string): string =>
  formatDuration(Math.max(1, Math.round((Date.now() - Date.parse(time)) / 1000)) * 1000);

export const percent = (share: number): string => `${Number((share * 100).toFixed(1))}%`;

export const count = (amount: number, noun: string): string =>
  `${amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`;

/** For a count that was given up beyond a limit. */
export const countUpTo = (limit: number, amount: number, noun: string): string =>
  amount > limit ? `more than ${count(limit, noun)}` : count(amount, noun);

/** For a time that is known only to the second. */
export const formatSeconds = (seconds: number): string =>
  seconds < 1 ? 'under 1 s' : formatDuration(Math.floor(seconds) * 1000);
