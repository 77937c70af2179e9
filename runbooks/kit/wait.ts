import { setTimeout as sleep } from 'node:timers/promises';
import { Superseded, sentenceOf } from '../../adapters/errors.js';

/** Asks until the answer is true or the time is up, quickly at first and then less often. */
export async function pollUntil(
  holds: () => Promise<boolean>,
  limitMs: number,
  signal?: AbortSignal,
): Promise<boolean> {
  const deadline = performance.now() + limitMs;
  for (let pause = 1; ; pause = Math.min(pause * 2, 250)) {
    if (await holds()) return true;
    const left = deadline - performance.now();
    if (left <= 0) return false;
    await sleep(Math.min(pause, left), undefined, { signal });
  }
}

/** Waits for all the work, so that one member's failure does not leave the others half done, and then throws what failed. */
export async function allDespiteFailures(work: Promise<unknown>[]): Promise<void> {
  const errors = (await Promise.allSettled(work)).flatMap((result): unknown[] =>
    result.status === 'rejected' ? [result.reason] : [],
  );
  if (errors.length === 0) return;
  throw (
    errors.find((error) => error instanceof Superseded) ??
    (errors.length === 1 ? errors[0] : new Error(errors.map(sentenceOf).join(' ')))
  );
}
