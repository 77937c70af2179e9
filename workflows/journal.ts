import { record, type TrailEntry, tryToRecord } from './activities.js';
import type { Person, RunRequest } from './contract.js';

interface Event {
  /** Unique within the run. */
  key: string;
  kind: string;
  summary: string;
  data: unknown;
  actor?: Person;
}

/** Writes a run's events to the audit trail. While the trail is down they wait, in order, in the workflow. */
export class Journal {
  private backlog: Promise<void> = Promise.resolve();
  private waiting = 0;

  constructor(private readonly request: RunRequest) {}

  get isBehind(): boolean {
    return this.waiting > 0;
  }

  /** Tries once, and then leaves the event to the backlog rather than hold up the run. */
  async write(event: Event): Promise<void> {
    const { id, cluster, runbook } = this.request;
    const entry = { ...event, key: `${id}/${event.key}`, at: new Date().toISOString(), run: id, cluster, runbook };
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
