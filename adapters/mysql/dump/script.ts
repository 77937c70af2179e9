/** The script with which the mysql program loads a dump, for whoever has no dbabot. */

import type { Contents, DumpedTable } from '../../backups/contents.js';
import type { Database } from '../../backups/manifest.js';
import { quoted, quotedText } from '../connection.js';
import { type StoredProgram, statementsFor } from '../stored-programs.js';
import { LOADING, UTC } from './session.js';

const DELIMITER = ';;dbabot;;';

export const loadStatement = ({ name, fields }: DumpedTable, file: string): string =>
  `LOAD DATA LOCAL INFILE ${quotedText(file)} INTO TABLE ${quoted(name)} ${fields}`;

function loading(table: DumpedTable): string[] {
  const pieces = table.pieces.flatMap(({ file, kind, zone }) => {
    const unpacked = file.replace(/\.gz(\.age)?$/, '');
    return [
      `SET time_zone = '${zone}';`,
      kind === 'lines' ? `${loadStatement(table, unpacked)};` : `source ${unpacked}`,
    ];
  });
  return [`SET time_zone = '${UTC}';`, `${table.definition};`, ...pieces];
}

/** A view comes after those that it names. */
function inOrder(programs: StoredProgram[]): StoredProgram[] {
  const views = programs.filter(({ type }) => type === 'VIEW');
  const [seen, ordered] = [new Set<StoredProgram>(), [] as StoredProgram[]];
  function add(program: StoredProgram): void {
    if (seen.has(program)) return;
    seen.add(program);
    if (program.type === 'VIEW')
      for (const view of views) if (program.definition.includes(quoted(view.db, view.name))) add(view);
    ordered.push(program);
  }
  for (const program of programs) add(program);
  return ordered;
}

export const scriptFor = (databases: Database[], { tables }: Contents, programs: StoredProgram[]): string =>
  [
    '-- Unpack every file of this folder, and run this one there: mysql --local-infile < this-file',
    `SET NAMES utf8mb4, ${LOADING};`,
    ...databases.flatMap(({ name, collation = '' }) => [
      `CREATE DATABASE ${quoted(name)} COLLATE ${collation};`,
      `USE ${quoted(name)};`,
      ...tables.filter(({ db }) => db === name).flatMap(loading),
    ]),
    `DELIMITER ${DELIMITER}`,
    ...inOrder(programs)
      .flatMap(statementsFor)
      .map((statement) => `${statement}\n${DELIMITER}`),
    '',
  ].join('\n');
