import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { PATIENCE_MS } from '../../adapters/audit/backend.js';
import type { AuditEntry, AuditStore } from '../../adapters/audit/store.js';
import { within } from '../../adapters/timeout.js';

const RETRY_MS = 1000;

/** Records that the trail did not take, and that no workflow will hear of. They are appended in order, when it can be. */
export class LateRecords {
  private readonly waiting: AuditEntry[] = [];
  private writing: Promise<void> = Promise.resolve();
  private stopping = false;

  constructor(
    /** Leaves a record on disk, and says where. */
    private readonly keepForLater: (entry: AuditEntry) => string,
    private readonly audit: AuditStore,
    private readonly log: Logger,
  ) {}

  add(entries: AuditEntry[]): void {
    const idle = this.waiting.length === 0;
    this.waiting.push(...entries);
    if (idle) this.writing = this.write();
  }

  /** What the trail still does not take is left in `dataDir`, for the next process that starts there. */
  async stop(): Promise<void> {
    this.stopping = true;
    await within(PATIENCE_MS, this.writing).catch(() => undefined);
    for (const entry of this.waiting.splice(0)) {
      try {
        this.log.warn({ run: entry.run, folder: this.keepForLater(entry) }, 'A record waits for the next start');
      } catch (err) {
        this.log.error({ err, entry }, 'Neither the audit trail nor the disk takes this record');
      }
    }
  }

  private async write(): Promise<void> {
    for (let [entry] = this.waiting; entry; [entry] = this.waiting) {
      try {
        await this.audit.append(entry);
        this.waiting.shift();
      } catch {
        if (this.stopping) return;
        await sleep(RETRY_MS);
      }
    }
  }
}
