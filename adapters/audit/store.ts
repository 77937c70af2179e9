import { setImmediate as nextTurn } from 'node:timers/promises';
import { ConnectionLost, messageOf } from '../errors.js';
import { within } from '../timeout.js';
import { type Backend, PATIENCE_MS } from './backend.js';
import { ChainCheck, type Head, type Verification } from './chain.js';
import { type AuditFilter, endingsIn, isUnindexed, matching, type Selection } from './filter.js';
import { type AuditServer, mysqlBackend } from './mysql.js';
import { type AuditEntry, type AuditRecord, type AuditRow, toRecord, toRow } from './record.js';
import { sqliteBackend } from './sqlite.js';

export type { AuditEntry, AuditFilter, AuditRecord, AuditServer, Head, Verification };

const PAGE = 500;
const STRETCH = 2000;

/** The append-only, hash-chained trail, in a SQLite file or a MySQL database. */
export class AuditStore {
  /** Since this process opened it. */
  failedWrites = 0;
  private lastWrite: Promise<unknown> = Promise.resolve();
  private migrated?: Promise<void>;

  private constructor(private readonly backend: Backend) {}

  /** With `whenDown`, a server that does not answer is reported to it, and tried again at every use. */
  static async open(place: string | AuditServer, whenDown?: (error: Error) => void): Promise<AuditStore> {
    let store: AuditStore | undefined;
    try {
      store = new AuditStore(typeof place === 'string' ? sqliteBackend(place) : mysqlBackend(place));
      await store.ready();
      return store;
    } catch (error) {
      const failure = new Error(`Cannot open the audit trail ${store?.place ?? place}: ${messageOf(error)}`);
      if (store && whenDown && error instanceof ConnectionLost) {
        whenDown(failure);
        return store;
      }
      await store?.close();
      throw failure;
    }
  }

  get place(): string {
    return this.backend.place;
  }

  append(entry: AuditEntry): Promise<void> {
    return this.extend(async () => {
      const row = toRow(entry, await this.readHead());
      const known = await this.records().select('seq').where('record_key', '=', row.record_key).executeTakeFirst();
      if (!known) await this.insert([row]);
    });
  }

  /** The newest records that match, oldest first. */
  async find({ limit, ...asked }: AuditFilter & { limit?: number }): Promise<AuditRecord[]> {
    const filter = await this.byRuns(asked);
    if (filter.runs?.length === 0) return [];
    let rows: AuditRow[] = [];
    for (const stretch of isUnindexed(filter) ? (await this.inStretches(filter)).reverse() : [filter]) {
      const query = matching(this.records(), stretch).selectAll().orderBy('seq', 'desc');
      rows = rows.concat(
        await this.read(() => (limit === undefined ? query : query.limit(limit - rows.length)).execute()),
      );
      if (rows.length === limit) break;
      if (stretch !== filter) await nextTurn();
    }
    return rows.reverse().map(toRecord);
  }

  /** How many records match, and the numbers of the first and the last. All are 0 if none does. */
  async measure(filter: AuditFilter): Promise<{ count: number; first: number; last: number }> {
    const found = { count: 0, first: 0, last: 0 };
    for (const stretch of await this.inStretches(filter)) {
      const query = matching(this.records(), stretch).select(({ fn }) => [
        fn.countAll().as('count'),
        fn.min('seq').as('first'),
        fn.max('seq').as('last'),
      ]);
      const { count, first, last } = await this.read(() => query.executeTakeFirstOrThrow());
      if (Number(count) > 0)
        Object.assign(found, { count: found.count + Number(count), first: found.first || first, last });
      await nextTurn();
    }
    return found;
  }

  /** Every record that matches, oldest first, with one page in memory at a time. */
  async *scan(filter: AuditFilter = {}): AsyncGenerator<AuditRecord[]> {
    for await (const rows of this.pages(filter)) yield rows.map(toRecord);
  }

  head(): Promise<Head | undefined> {
    return this.read(() => this.readHead());
  }

  /** Whether this trail begins with all that the other one holds. */
  async continues(other: AuditStore): Promise<boolean> {
    const head = await other.head();
    if (!head) return true;
    const query = this.records().select('hash').where('seq', '=', head.seq);
    return (await this.read(() => query.executeTakeFirst()))?.hash === head.hash;
  }

  /** Copies the records that follow this trail's last one, unchanged. Returns how many. */
  async takeOver(source: AuditStore): Promise<number> {
    if (await this.continues(source)) return 0;
    if (!(await source.continues(this)))
      throw new Error(`${this.place} holds another trail already, and two chains cannot be joined.`);
    let copied = 0;
    for await (const rows of source.pages({ after: (await this.head())?.seq })) {
      for (const batch of inBatches(rows)) await this.extend(() => this.insert(batch));
      copied += rows.length;
    }
    return copied;
  }

  /** `heads` come from receipts, and expose a trail that was cut off or rewritten whole. */
  async verify(heads: Head[] = []): Promise<Verification> {
    const chain = new ChainCheck(heads, true);
    for await (const rows of this.pages({})) {
      for (const row of rows) {
        const problem = chain.add(row);
        if (problem) return chain.finish(problem);
      }
    }
    return chain.finish();
  }

  async close(): Promise<void> {
    await within(PATIENCE_MS, this.backend.db.destroy()).catch(() => undefined);
  }

  private records(): Selection {
    return this.backend.db.selectFrom('audit_records');
  }

  /** The runs with a rare outcome are named, where looking for them would read the whole trail. */
  private async byRuns(filter: AuditFilter): Promise<AuditFilter> {
    if (filter.outcome === undefined) return filter;
    const query = endingsIn(this.records(), filter.outcome).select('run').limit(PAGE);
    const runs = (await this.read(() => query.execute())).map(({ run }) => run ?? '');
    return runs.length < PAGE ? { ...filter, outcome: undefined, runs } : filter;
  }

  /** The filter in stretches of the trail, so that no one query holds SQLite, and with it this process, for long. */
  private async inStretches(filter: AuditFilter): Promise<AuditFilter[]> {
    const end = Math.min(filter.before ?? Infinity, ((await this.head())?.seq ?? 0) + 1);
    const stretches: AuditFilter[] = [];
    for (let after = filter.after ?? 0; after + 1 < end; after += STRETCH)
      stretches.push({ ...filter, after, before: Math.min(end, after + STRETCH + 1) });
    return stretches;
  }

  private async *pages(filter: AuditFilter): AsyncGenerator<AuditRow[]> {
    for (const stretch of isUnindexed(filter) ? await this.inStretches(filter) : [filter]) {
      for (let { after } = stretch; ; ) {
        const query = matching(this.records(), { ...stretch, after })
          .selectAll()
          .orderBy('seq')
          .limit(PAGE);
        const rows = await this.read(() => query.execute());
        // SQLite answers at once, and its statements are freed only when the event loop turns.
        await nextTurn();
        if (rows.length === 0) break;
        yield rows;
        after = rows.at(-1)?.seq;
      }
    }
  }

  private readHead(): Promise<Head | undefined> {
    return this.records().select(['seq', 'hash']).orderBy('seq', 'desc').limit(1).executeTakeFirst();
  }

  private async insert(rows: AuditRow[]): Promise<void> {
    await this.backend.db.insertInto('audit_records').values(rows).execute();
  }

  private ready(): Promise<void> {
    this.migrated ??= this.backend.migrate().catch((error: unknown) => {
      this.migrated = undefined;
      throw error;
    });
    return this.migrated;
  }

  private read<Result>(query: () => Promise<Result>): Promise<Result> {
    return within(
      PATIENCE_MS,
      this.ready().then(() => this.backend.read(query)),
    );
  }

  /** This process's writes go one at a time, so they contend only with other processes. */
  private extend(work: () => Promise<void>): Promise<void> {
    const deadline = Date.now() + PATIENCE_MS;
    const write = this.lastWrite.then(() => this.ready()).then(() => this.backend.extend(work, deadline));
    this.lastWrite = write.catch(() => {
      this.failedWrites += 1;
    });
    return write;
  }
}

const BATCH_CHARACTERS = 1_000_000;

/** A page of long plans would not fit into one statement. */
function inBatches(rows: AuditRow[]): AuditRow[][] {
  const batches: AuditRow[][] = [];
  let room = 0;
  for (const row of rows) {
    if (room < row.data.length) {
      batches.push([]);
      room = BATCH_CHARACTERS;
    }
    batches.at(-1)?.push(row);
    room -= row.data.length;
  }
  return batches;
}
