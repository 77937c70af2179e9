/** Follows mongodump's archive as it streams by, since the program itself does not say where its oplog ends. */
import type { Document, Timestamp } from 'mongodb';

const MAGIC_BYTES = 4;
const TERMINATOR = -1;
/** A transaction is logged under this name, whatever it touches. */
const TRANSACTIONS = 'admin.$cmd';

/** After the magic number come runs of documents. Each begins with a header, and the first lists the collections. */
export class ArchiveWatcher {
  /** By database. */
  readonly collections = new Map<string, number>();
  /** The last entry of the oplog, as seconds:increment. */
  position?: string;
  private readonly written = new Set<string>();
  private run: 'prelude' | 'oplog' | 'data' = 'prelude';
  private expectsHeader = false;
  private skip = MAGIC_BYTES;
  private held: Buffer[] = [];
  private missing = 0;

  private constructor(private readonly decode: (document: Buffer) => Document) {}

  static async create(): Promise<ArchiveWatcher> {
    const { BSON } = await import('mongodb');
    return new ArchiveWatcher((document) => BSON.deserialize(document, { raw: true }));
  }

  wasWritten(db: string): boolean {
    return this.written.has(db) || this.written.has(TRANSACTIONS);
  }

  see(next: Buffer): void {
    this.held.push(next);
    this.missing -= next.length;
    if (this.missing > 0) return;
    const block = this.held.length === 1 ? next : Buffer.concat(this.held);
    let at = this.skip;
    for (this.missing = 0; at + 4 <= block.length; ) {
      const length = block.readInt32LE(at);
      if (length === TERMINATOR) {
        this.expectsHeader = true;
        at += 4;
        continue;
      }
      if (length < 5) throw new Error('mongodump wrote something that is not an archive.');
      if (this.expectsHeader || this.run !== 'data') {
        this.missing = at + length - block.length;
        if (this.missing > 0) break;
        this.take(this.decode(block.subarray(at, at + length)));
      }
      at += length;
    }
    this.skip = Math.max(0, at - block.length);
    this.held = at < block.length ? [block.subarray(at)] : [];
  }

  private take({ db, collection, ts, ns, op }: Document): void {
    if (this.expectsHeader) this.run = db === '' && collection === 'oplog' ? 'oplog' : 'data';
    else if (this.run === 'prelude') {
      if (db) this.collections.set(db, (this.collections.get(db) ?? 0) + 1);
    } else {
      const { t, i } = ts as Timestamp;
      this.position = `${t}:${i}`;
      if (op !== 'n') this.written.add(ns === TRANSACTIONS ? ns : (String(ns).split('.')[0] as string));
    }
    this.expectsHeader = false;
  }
}
