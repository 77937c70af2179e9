/** Why an applier has stopped. With several workers, SHOW REPLICA STATUS says only that one of them has. */

import { withoutValues } from '../errors.js';
import type { Reader } from './connection.js';

export interface ApplierFailure {
  errno: number;
  gtid?: string;
  /** It holds no value of a row. */
  text: string;
  /** The value of a key that was there already. */
  key?: string;
}

/** A worker that only gave up because an earlier one had. */
const FOLLOWED_ANOTHER = 3030;

export async function readApplierFailure(
  reader: Reader,
  channel: string,
  general: { errno: number; message: string },
): Promise<ApplierFailure> {
  const [{ errno, message, gtid } = { ...general, gtid: '' }] = await reader.query<typeof general & { gtid: string }>(
    `SELECT last_error_number AS errno, last_error_message AS message, applying_transaction AS gtid
     FROM performance_schema.replication_applier_status_by_worker WHERE channel_name = ? AND last_error_number NOT IN (0, ?)
     ORDER BY applying_transaction_immediate_commit_timestamp LIMIT 1`,
    [channel, FOLLOWED_ANOTHER],
  );
  const [words, key] = describe(message);
  return {
    errno,
    gtid: gtid || undefined,
    text: `${words}${gtid && `, in transaction ${gtid}`} (error ${errno})`,
    key,
  };
}

const ROW_EVENT = /Could not execute (Write|Update|Delete)_rows\w* event on table (.+?); (.*), Error_code/s;
const VERBS: Record<string, string> = { Write: 'An insert into', Update: 'An update of', Delete: 'A delete from' };

function describe(message: string): [words: string, key?: string] {
  const [, event = '', table, cause = ''] = ROW_EVENT.exec(message) ?? [];
  const [, key, index] = /^Duplicate entry '(.*)' for key '(?:.*\.)?(.*)'$/s.exec(cause) ?? [];
  if (index) return [`${VERBS[event]} ${table} met a duplicate of its key ${index}`, key];
  if (table) return [`${VERBS[event]} ${table} failed: ${withoutValues(cause)}`];
  // The failed statement can hold a password.
  return [withoutValues(message.replace(/^Worker \d+ failed .*?end_log_pos \d+; |\.?\s*Query: '.*/gs, ''))];
}
