/** Checks an exported file on its own: no config, no store and no key. */
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { parse } from 'csv-parse';
import { ChainCheck, type Head, type Verification } from '../../adapters/audit/chain.js';
import { type AuditRow, hashRow, rowOf } from '../../adapters/audit/record.js';
import { messageOf } from '../../adapters/errors.js';
import type { ExportedRecord, Place } from '../../bot/audit/export.js';

export interface ExportVerification extends Verification {
  first?: number;
  last?: number;
  /** The file holds every record from `first` to `last`. */
  unbroken: boolean;
  /** The file says how many records it has, as those of early releases do not. */
  counted: boolean;
}

interface Line {
  row: AuditRow;
  place?: Place;
}

class Unreadable extends Error {}

/** MySQL, as it comes, takes no longer one. */
const LONGEST_RECORD = 64 * 1024 ** 2;

export async function verifyExport(file: string, heads: Head[]): Promise<ExportVerification> {
  const chain = new ChainCheck(heads, false);
  let claim: Place | undefined;
  let count = 0;
  let problem: string | undefined;
  try {
    for await (const { row, place } of await linesOf(file)) {
      if (++count === 1) claim = place;
      problem =
        misplacement(row, place, { ...(claim as Place), position: count }, claim) ??
        chain.add(row, claim?.unbroken === false);
      if (problem) break;
    }
  } catch (error) {
    if (!(error instanceof Unreadable) && !String((error as { code?: string }).code).startsWith('CSV_')) throw error;
    problem = `Its record number ${count + 1} cannot be read: ${messageOf(error)}`;
  }
  if (count === 0) problem ??= 'It holds no records.';
  if (claim && count !== claim.total) problem ??= `It has ${count} records, but was written with ${claim.total}.`;
  return { ...chain.finish(problem), ...chain.range, unbroken: claim?.unbroken ?? true, counted: claim !== undefined };
}

function misplacement({ seq }: AuditRow, place: Place | undefined, expected: Place, claim?: Place): string | undefined {
  if (!place && !claim) return undefined;
  if (!place || place.total !== expected.total || place.unbroken !== expected.unbroken)
    return `Record ${seq} is from another export.`;
  if (place.position === expected.position) return undefined;
  return `Record ${seq} was written as number ${place.position} of the file and is number ${expected.position} now, so records were removed, added or reordered.`;
}

async function linesOf(file: string): Promise<AsyncIterable<Line>> {
  let start = '';
  try {
    for await (const chunk of createReadStream(file, { encoding: 'utf8', end: 1000 })) start += chunk;
  } catch (error) {
    throw new Error(`Cannot read ${file}: ${messageOf(error)}`);
  }
  if (start.includes('\0'))
    throw new Error(`${file} is not UTF-8 text, as an export is. Was it saved again as UTF-16, or compressed?`);
  await refuseLongLine(file);
  if (/^\s*(\{|$)/.test(start)) return jsonLines(file);
  if (/^\uFEFF?"?seq"?,/.test(start)) return csvLines(file);
  throw new Error(`${file} is neither JSON Lines nor CSV with commas, as "dbabot audit export" writes them.`);
}

/** Ahead of the parsers, which would hold all of it in memory first. */
async function refuseLongLine(file: string): Promise<void> {
  let length = 0;
  for await (const chunk of createReadStream(file) as AsyncIterable<Buffer>) {
    const end = chunk.lastIndexOf('\n');
    length = end < 0 ? length + chunk.length : chunk.length - end;
    if (length > LONGEST_RECORD) throw new Error(`${file} has a line of more than 64 MB, which is the limit.`);
  }
}

async function* jsonLines(file: string): AsyncGenerator<Line> {
  for await (const text of createInterface({ input: createReadStream(file), crlfDelay: Infinity })) {
    if (text.trim() === '') continue;
    let line: Line;
    try {
      const { export: place, ...record } = JSON.parse(text.trim()) as ExportedRecord;
      line = { row: rowOf(record), place };
    } catch {
      throw new Unreadable('it is not a record in JSON.');
    }
    yield line;
  }
}

async function* csvLines(file: string): AsyncGenerator<Line> {
  const table = createReadStream(file).pipe(
    parse({ bom: true, columns: true, skip_empty_lines: true, max_record_size: LONGEST_RECORD }),
  );
  for await (const cells of table as AsyncIterable<Record<string, string>>) {
    const { exportPosition: position, exportTotal: total, exportUnbroken: unbroken } = cells;
    const place =
      position === undefined
        ? undefined
        : { position: Number(position), total: Number(total), unbroken: unbroken === 'yes' };
    yield { row: unescaped(cells), place };
  }
}

/** A leading ' may have been added to keep a formula from running, or may be the text's own. The hash tells which. */
function unescaped(cells: Record<string, string>): AuditRow {
  let readings = [cells];
  for (const [column, cell] of Object.entries(cells))
    if (cell.startsWith("'")) readings = readings.flatMap((it) => [{ ...it, [column]: cell.slice(1) }, it]);
  const rows = readings.map(
    (it): AuditRow => ({
      seq: Number(it.seq),
      record_key: it.key ?? '',
      at: it.at ?? '',
      kind: it.kind ?? '',
      run: it.run || null,
      cluster: it.cluster || null,
      runbook: it.runbook || null,
      actor_id: it.actorId || null,
      actor_name: it.actorId ? (it.actorName ?? '') : it.actorName || null,
      summary: it.summary ?? '',
      data: it.data ?? '',
      previous_hash: it.previousHash ?? '',
      hash: it.hash ?? '',
    }),
  );
  return rows.find((row) => row.hash === hashRow(row)) ?? (rows[0] as AuditRow);
}
