/** What a sample of checkpoint age says, and what to try next. Pure functions. */

import type { Sample } from '../lib/checkpoint-age.js';
import { TOO_HIGH } from '../lib/checkpoint-age.js';

export interface Knobs {
  io: number;
  ioMax: number;
  redo: number;
}

export interface Bounds {
  minIo: number;
  maxIo: number;
  maxRedo: number;
}

/** The age rises and falls in teeth of uneven height, so a peak from here on may be followed by one at the maximum. */
const TOO_CLOSE = 0.75;
/** Below this it flushes more than it has to. */
const NEEDLESSLY_LOW = 0.5;
/** Less than this is background noise, such as a heartbeat table. */
export const IDLE_REDO_PER_SECOND = 16 * 1024;
/** A smaller fall in the write rate is taken for the workload's own. */
const LOST_THROUGHPUT = 0.7;

export const isIdle = ({ redoPerSecond }: Sample): boolean => redoPerSecond < IDLE_REDO_PER_SECOND;

/** After a change the age drifts to a new level, and a sample from on the way there would flatter or wrong it. */
export function isSettled(earlier: Sample, later: Sample): boolean {
  return Math.abs(later.peak - earlier.peak) < 0.05;
}

/** `strained`: the age was at its maximum to begin with. A larger log then looks fine until it has filled again. */
export function nextMove(knobs: Knobs, sample: Sample, bounds: Bounds, strained = false): Knobs | undefined {
  const { peak, pagesPerSecond, climbing } = sample;
  const withIo = (ioMax: number): Knobs => ({
    ...knobs,
    ioMax,
    io: Math.max(100, Math.min(ioMax, Math.round((knobs.io * ioMax) / knobs.ioMax))),
  });
  if (peak >= TOO_HIGH || (strained && (climbing || peak >= TOO_CLOSE))) {
    const moreIo = knobs.ioMax < bounds.maxIo ? withIo(Math.min(bounds.maxIo, knobs.ioMax * 2)) : undefined;
    const moreRedo =
      knobs.redo < bounds.maxRedo ? { ...knobs, redo: Math.min(bounds.maxRedo, knobs.redo * 2) } : undefined;
    // A server that does not reach its setting gains little from a higher one.
    return pagesPerSecond >= 0.7 * knobs.ioMax ? (moreIo ?? moreRedo) : (moreRedo ?? moreIo);
  }
  // Never down to what it flushes now: the workload that was sampled is not its busiest.
  const lower = Math.max(bounds.minIo, Math.round(knobs.ioMax * 0.75), Math.ceil(pagesPerSecond * 1.5));
  return !strained && peak < NEEDLESSLY_LOW && lower <= knobs.ioMax * 0.9 ? withIo(lower) : undefined;
}

export const writesFell = (before: Sample, after: Sample): boolean =>
  after.rowsPerSecond < before.rowsPerSecond * LOST_THROUGHPUT;

/** Why a move has to be taken back, if it has. */
export function whyWorse(before: Sample, after: Sample): string | undefined {
  if (writesFell(before, after))
    return `writes fell to ${Math.round((100 * after.rowsPerSecond) / before.rowsPerSecond)}% of their rate`;
  return before.peak < TOO_HIGH && after.peak >= TOO_HIGH ? 'checkpoint age reached its maximum' : undefined;
}

const BARS = '▁▂▃▄▅▆▇█';
const CHART_WIDTH = 24;

/** A full bar is the maximum. */
export function chart({ shares }: Sample): string {
  const width = Math.min(CHART_WIDTH, shares.length);
  return Array.from({ length: width }, (_, column) => {
    const part = shares.slice(
      Math.floor((column * shares.length) / width),
      Math.floor(((column + 1) * shares.length) / width),
    );
    return BARS[Math.min(BARS.length - 1, Math.floor(Math.max(...part) * (BARS.length - 0.5)))];
  }).join('');
}
