import type { Reader } from './connection.js';
import { readStatus, readVariables } from './settings.js';

/** The first version whose redo capacity can be changed while it runs, and whose status shows the checkpoint. */
export const OLDEST_WITH_REDO_CAPACITY = '8.0.30';

/** Beyond this share of the capacity, InnoDB makes writers wait for its flushing. */
const MAX_AGE_SHARE = 0.83;

export interface Redo {
  /** Milliseconds, on this process's monotonic clock. */
  at: number;
  lsn: number;
  age: number;
  capacity: number;
  maxAge: number;
  pagesFlushed: number;
  rowsChanged: number;
}

export async function readRedo(reader: Reader): Promise<Redo> {
  const status = await readStatus(reader);
  const { lsn, checkpoint, capacity } = status.Innodb_redo_log_current_lsn
    ? {
        lsn: Number(status.Innodb_redo_log_current_lsn),
        checkpoint: Number(status.Innodb_redo_log_checkpoint_lsn),
        capacity: Number(status.Innodb_redo_log_capacity_resized),
      }
    : await readFromMonitor(reader);
  const pagesFlushed = Number(status.Innodb_buffer_pool_pages_flushed);
  return {
    at: performance.now(),
    lsn,
    age: Math.max(0, lsn - checkpoint),
    capacity,
    maxAge: capacity * MAX_AGE_SHARE,
    pagesFlushed,
    rowsChanged:
      Number(status.Innodb_rows_inserted) + Number(status.Innodb_rows_updated) + Number(status.Innodb_rows_deleted),
  };
}

/** The monitor's text holds clients' SQL too, so only the two numbers leave this function. */
export async function readFromMonitor(reader: Reader): Promise<{ lsn: number; checkpoint: number; capacity: number }> {
  const [{ Status = '' } = {}] = await reader.query<{ Status: string }>('SHOW ENGINE INNODB STATUS');
  const log = Status.slice(Status.lastIndexOf('\nLOG\n'));
  const files = await readVariables(reader, ['innodb_log_file_size', 'innodb_log_files_in_group']);
  return {
    lsn: Number(/^Log sequence number\s+(\d+)/m.exec(log)?.[1]),
    checkpoint: Number(/^Last checkpoint at\s+(\d+)/m.exec(log)?.[1]),
    capacity: Number(files.innodb_log_file_size) * Number(files.innodb_log_files_in_group),
  };
}
