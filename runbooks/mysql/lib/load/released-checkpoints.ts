/** Lets a load go on where an earlier attempt stopped. Rows are committed together with the count of statements so far. */

import type { Bytes } from '../../../../adapters/streams.js';

const END = ';\n';
const CREATE = /^CREATE TABLE (`(?:[^`]|``)+`)/;

async function* statementsOf(lines: Bytes): AsyncGenerator<Buffer> {
  const begun: Buffer[] = [];
  for await (const block of lines) {
    let start = 0;
    for (let end = block.indexOf(END); end !== -1; end = block.indexOf(END, start)) {
      yield Buffer.concat([...begun.splice(0), block.subarray(start, end + END.length)]);
      start = end + END.length;
    }
    if (start < block.length) begun.push(block.subarray(start));
  }
}

/**
 * The statements after the first `done`, with those that keep the count in `marker`. A table that has no transactions is
 * counted only once it is whole, and is otherwise loaded afresh.
 */
export async function* withCheckpoints(lines: Bytes, marker: string, done: number): Bytes {
  const begin = Buffer.from('BEGIN;\n');
  const commit = (statements: number): Buffer =>
    Buffer.from(`UPDATE \`${marker}\` SET statements = ${statements};\nCOMMIT;\n`);
  let [number, transactional] = [0, true];
  for await (const statement of statementsOf(lines)) {
    const definition = statement.toString('latin1', 0, 6) === 'CREATE' ? statement.toString() : undefined;
    if (definition) transactional = /^\) (\/\*.*?\*\/ )?ENGINE=InnoDB\b/m.test(definition);
    if (++number <= done) continue;
    if (definition) {
      const drop = number === done + 1 ? `DROP TABLE IF EXISTS ${CREATE.exec(definition)?.[1]};\n` : '';
      yield Buffer.concat([begin, commit(number - 1), Buffer.from(drop), statement]);
    } else yield transactional ? Buffer.concat([begin, statement, commit(number)]) : statement;
  }
}
