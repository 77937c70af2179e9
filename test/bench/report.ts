import { readFileSync } from 'node:fs';

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];

const ms = (value) => `${Math.round(value).toLocaleString('en-US')} ms`;

export function show(label, values) {
  console.log(
    `  ${label}: median ${ms(median(values))}, from ${ms(Math.min(...values))} to ${ms(Math.max(...values))}`,
  );
}

/** Prints whether a figure is within its target, and makes the command fail if it is not. */
export function target(label, value, limit, unit) {
  const met = value <= limit;
  console.log(
    `${met ? 'met   ' : 'MISSED'} ${label}: ${Number(value.toFixed(2))} ${unit}, target at most ${limit} ${unit}`,
  );
  if (!met) process.exitCode = 1;
}

export const peakMegabytes = ({ pid }) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

/** What each way returns, by its name. They take turns at going first. */
export async function inTurns(rounds, ways, { before, after } = {}) {
  const names = Object.keys(ways);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const name of round % 2 ? names.toReversed() : names) {
      await before?.();
      results[name].push(await ways[name]());
      console.log(`  Round ${round + 1}, ${name}:`, results[name].at(-1));
      await after?.();
    }
  }
  return results;
}

export async function timeOf(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}
