import type { RunRequest } from '../contract/request.js';
import { entryOf, type TrailEntry, type TrailEvent } from '../contract/trail.js';
import { record, tryToRecord } from './activities.js';

/** Writes a run's events to the audit trail. While the trail is down they wait, in order, in the workflow. */
export class Journal {
  private backlog: Promise<void> = Promise.resolve();
  private waiting = 0;

  constructor(private readonly request: RunRequest) {}

  get isBehind(): boolean {
    return this.waiting > 0;
  }

  /** Tries once, and then leaves the event to the backlog rather than hold up the run. */
  async write(event: TrailEvent): Promise<void> {
    const entry = entryOf(this.request, event);
    if (this.isBehind) return this.writeLater([entry]);
    await tryToRecord([entry]).catch(() => this.writeLater([entry]));
  }

  writeLater(entries: TrailEntry[]): void {
    if (entries.length === 0) return;
    this.waiting += 1;
    this.backlog = this.backlog.then(async () => {
      await record(entries);
      this.waiting -= 1;
    });
  }

  flushed(): Promise<void> {
    return this.backlog;
  }
}
