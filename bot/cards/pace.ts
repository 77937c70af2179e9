/** How often cards are redrawn for progress alone. A new state or a decision never waits. */
import { LRUCache } from 'lru-cache';
import type { RunView } from '../../workflows/contract/run.js';

/** Half of the 50 updates a minute that Slack allows the whole app. The rest is for gates and endings. */
const MS_PER_UPDATE = 2400;
const BURST = 20;
const SLOWEST_LOOK_MS = 15_000;
const PLANNING_LOOK_MS = 3000;

export const stageOf = ({ state, gate, decisions }: RunView): string =>
  `${state}/${gate?.id ?? ''}/${decisions.length}`;

export class ProgressBudget {
  private left = BURST;
  private countedAt = 0;
  /** By run, when it began to wait for its turn. */
  private readonly waiting = new LRUCache<string, number>({ max: 10_000, ttl: 2 * SLOWEST_LOOK_MS });

  /** When updates are scarce, they go to the cards that have waited longest. */
  admits(run: string, now = performance.now()): boolean {
    this.left = Math.min(BURST, this.left + (now - this.countedAt) / MS_PER_UPDATE);
    this.countedAt = now;
    const since = this.waiting.get(run) ?? now;
    const ahead = [...this.waiting.values()].filter((other) => other < since).length;
    const admitted = this.left >= ahead + 1;
    if (admitted) {
      this.left -= 1;
      this.waiting.delete(run);
    } else this.waiting.set(run, since);
    return admitted;
  }

  /** For a card whose progress no longer needs drawing. */
  forget(run: string): void {
    this.waiting.delete(run);
  }

  /** Slack has said that the app as a whole is over its limit. */
  exhaust(): void {
    this.left = Math.min(this.left, 0);
  }
}

/** A hosted Temporal charges for each look, so the longer a step has run, the more rarely its progress is read. */
export function nextLook({ state, request, busySince }: RunView, now: number): number | undefined {
  if (state === 'planning' && request.fleet) return now + PLANNING_LOOK_MS;
  const pauseMs = state === 'running' && busySince ? Math.min(SLOWEST_LOOK_MS, (now - Date.parse(busySince)) / 8) : 0;
  return pauseMs > MS_PER_UPDATE ? now + pauseMs : undefined;
}
