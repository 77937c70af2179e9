/** What a binary log's first events say of the time before it. */

import { wholeLines } from '../streams.js';
import { printLog } from './binlog.js';
import type { Server } from './clients.js';
import { GtidSet } from './gtid-set.js';

export interface LogHead {
  /** In epoch milliseconds. Nothing in an earlier file is later. */
  begunAt: number;
  /** Every transaction of the earlier files. */
  previous: GtidSet;
}

const HEAD =
  /^#(\d\d)(\d\d)(\d\d) +(\d+):(\d\d):(\d\d) .*\tStart: binlog[\s\S]*?\tPrevious-GTIDs\n((?:# (?!at ).*\n)+)(?!# (?!at ))./m;

export async function readLogHead(server: Server, file: string, signal: AbortSignal): Promise<LogHead> {
  let text = '';
  for await (const block of wholeLines(printLog(server, { from: { file }, countsRows: false }, signal))) {
    text += block.toString('latin1');
    const [, ...parts] = HEAD.exec(text) ?? [];
    const previous = parts.pop();
    if (previous === undefined) continue;
    const [year = 0, month = 0, ...rest] = parts.map(Number);
    // Its time is cut off at the second.
    const begunAt = Date.UTC(2000 + year, month - 1, ...(rest as [number, number, number, number])) + 999;
    return { begunAt, previous: GtidSet.parse(previous.replace(/^# |\[empty\]/gm, '')) };
  }
  throw new Error(`${file} does not say which transactions came before it.`);
}
