import { type Bytes, wholeLines } from '../../streams.js';

const NEWLINE = 10;
const SEMICOLON = 59;
const WANTED = /^(CREATE TABLE|INSERT INTO) /;

const useOf = (db: string): Buffer => Buffer.from(`USE \`${db.replaceAll('`', '``')}\`;\n`);

/**
 * Of a dump, only the statements that create and fill these databases' tables. They name no database, so they can be
 * loaded under any name, and nothing else in the dump reaches the server. For several, each follows its `USE`.
 */
export async function* tablesOf(dump: Bytes, databases: string[]): AsyncGenerator<Buffer> {
  const uses = databases.map(useOf);
  let wanted = false;
  // A routine's body is free text, and can look like anything.
  let inside: 'statement' | 'program' | undefined;
  let programEnded = false;
  for await (const block of wholeLines(dump)) {
    const kept: Buffer[] = [];
    for (let start = 0; start < block.length; ) {
      const line = block.subarray(start, block.indexOf(NEWLINE, start) + 1 || block.length);
      const head = line.toString('latin1', 0, 16);
      start += line.length;
      if (inside === 'program') {
        if (programEnded && head === 'DELIMITER ;\n') inside = undefined;
        programEnded = line.at(-2) === SEMICOLON && line.at(-3) === SEMICOLON;
      } else if (inside === 'statement' || WANTED.test(head)) {
        if (wanted) kept.push(line);
        inside = line.at(-2) === SEMICOLON ? undefined : 'statement';
      } else if (head === 'DELIMITER ;;\n') {
        [inside, programEnded] = ['program', true];
      } else if (head.startsWith('USE `')) {
        wanted = uses.some((use) => use.equals(line));
        if (wanted && uses.length > 1) kept.push(line);
      }
    }
    if (kept.length > 0) yield kept.length === 1 ? (kept[0] as Buffer) : Buffer.concat(kept);
  }
}
