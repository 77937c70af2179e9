import type { Socket } from 'node:net';
import { Readable } from 'node:stream';
import type { Connection as CoreConnection } from 'mysql2';
import type { Connection } from 'mysql2/promise';

/** Larger batches outlive V8's young generation, and the heap then grows by hundreds of megabytes. */
const BATCH_BYTES = 32 * 1024;
/** What a value costs in memory beside its bytes. */
const VALUE_BYTES = 16;

/** Batches of rows whose values are bytes. The driver's own stream takes several times as long, a row at a time. */
export function streamRows(driver: Connection, socket: Socket, sql: string): Readable {
  const core = (driver as unknown as { connection: CoreConnection }).connection;
  const batches = new Readable({ objectMode: true, highWaterMark: 1, read: () => core.resume() });
  // The driver tells a query that streams nothing of this.
  const lost = (): unknown => batches.destroy(new Error('It was closed.'));
  socket.once('close', lost);
  batches.once('close', () => socket.off('close', lost));
  let [batch, bytes] = [[] as unknown[], 0];
  core
    .query({ sql, rowsAsArray: true, typeCast: false })
    .on('result', (row) => {
      batch.push(row);
      for (const value of row as unknown as (Buffer | null)[]) bytes += (value?.length ?? 0) + VALUE_BYTES;
      if (bytes < BATCH_BYTES) return;
      const full = batch;
      [batch, bytes] = [[], 0];
      if (!batches.push(full)) core.pause();
    })
    .on('error', (error) => batches.destroy(error))
    .on('end', () => {
      if (batch.length > 0) batches.push(batch);
      batches.push(null);
    });
  return batches;
}
