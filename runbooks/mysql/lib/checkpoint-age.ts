/** How near checkpoint age comes to its maximum. Pure functions. */

import type { Redo } from '../../../adapters/mysql/redo.js';

export interface Sample {
  /** Checkpoint age over time, as a share of its maximum. */
  shares: number[];
  peak: number;
  redoPerSecond: number;
  /** The write rate. Redo is no measure of it: under a steady load its volume varies up to threefold. */
  rowsPerSecond: number;
  pagesPerSecond: number;
  /** The checkpoint did not keep up with half of what was written, so the age has not found its level. */
  climbing: boolean;
}

/** InnoDB keeps a margin, so emergency flushing holds the age at about 89% of its maximum rather than at all of it. */
export const TOO_HIGH = 0.85;

export function summarise(readings: Redo[]): Sample {
  const [first, last] = [readings[0], readings.at(-1)] as [Redo, Redo];
  const seconds = (last.at - first.at) / 1000;
  const shares = readings.map(({ age, maxAge }) => age / maxAge);
  return {
    shares,
    peak: Math.max(...shares),
    redoPerSecond: (last.lsn - first.lsn) / seconds,
    rowsPerSecond: (last.rowsChanged - first.rowsChanged) / seconds,
    pagesPerSecond: (last.pagesFlushed - first.pagesFlushed) / seconds,
    climbing: last.age - first.age > (last.lsn - first.lsn) / 2,
  };
}
