import { setTimeout as sleep } from 'node:timers/promises';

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
