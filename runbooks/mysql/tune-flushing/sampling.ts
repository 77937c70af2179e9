/** How long checkpoint age is watched before it is believed. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Reader } from '../../../adapters/mysql/connection.js';
import { type Redo, readRedo } from '../../../adapters/mysql/redo.js';
import { type Sample, summarise, TOO_HIGH } from '../lib/checkpoint-age.js';
import { isIdle, isSettled, writesFell } from './judge.js';

export const READINGS = 24;
const SETTLING_SAMPLES = 6;
const CONFIRMING_SAMPLES = 4;

export const mostSamples = (moves: number): number =>
  SETTLING_SAMPLES + moves * (SETTLING_SAMPLES + CONFIRMING_SAMPLES);

export interface Level extends Sample {
  /** Two samples in a row agreed. */
  settled: boolean;
}

export async function takeReadings(
  reader: Reader,
  ms: number,
  watch?: { signal: AbortSignal; onReading(readings: Redo[]): void },
): Promise<Redo[]> {
  const readings = [await readRedo(reader)];
  while (readings.length < READINGS) {
    await sleep(ms / (READINGS - 1), undefined, { signal: watch?.signal });
    readings.push(await readRedo(reader));
    watch?.onReading(readings);
  }
  return readings;
}

export const sample = async (reader: Reader, ms: number): Promise<Sample> => summarise(await takeReadings(reader, ms));

/**
 * Samples until two in a row agree. After a move, a write rate that is well below `usual` may be a passing dip, so it is
 * believed only once the samples have run out. A move that looks good is watched for longer: two samples can agree
 * between two peaks.
 */
export async function findLevel(takeSample: () => Promise<Redo[]>, usual?: Sample): Promise<Level> {
  const slowed = (measured: Sample): boolean => usual !== undefined && writesFell(usual, measured);
  let readings = await takeSample();
  let level = summarise(readings);
  let settled = false;
  for (let taken = 1; taken < SETTLING_SAMPLES && !settled && !isIdle(level); taken++) {
    const earlier = level;
    readings = await takeSample();
    level = summarise(readings);
    settled = isSettled(earlier, level) && !slowed(level);
  }
  if (!usual || isIdle(level) || slowed(level)) return { ...level, settled };
  for (let taken = 0; taken < CONFIRMING_SAMPLES && level.peak < TOO_HIGH; taken++) {
    readings = [...readings, ...(await takeSample())];
    level = summarise(readings);
  }
  return { ...level, settled };
}
