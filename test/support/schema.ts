/** What the tests of schema changes share. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { PT_OSC } from '../../adapters/mysql/schema/pt-osc.js';
import { withFolders } from './data.js';
import { findDebianProgram } from './debian.js';

/** The folder that has pt-online-schema-change. */
export async function findPtOsc() {
  const { command, env, root } = await findDebianProgram('percona-toolkit', `usr/bin/${PT_OSC}`, 'DBABOT_PT_OSC');
  if (!root) return dirname(command);
  // Perl's modules were unpacked beside it, and a program gets next to nothing of the worker's environment.
  const [folder, modules] = [
    join(root, 'wrapped'),
    `$(echo ${root}/usr/lib/*/perl5/* ${root}/usr/*/perl5 ${root}/usr/{share,lib/*}/perl/* | tr ' ' :)`,
  ];
  const variables = Object.entries({ ...env, PERL5LIB: modules }).map((pair) => pair.join('='));
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, PT_OSC), `#!/bin/bash\n${variables.join(' ')} exec perl ${command} "$@"\n`, {
    mode: 0o755,
  });
  return folder;
}

export async function withSchemaTools(world, series) {
  await withFolders(world, series);
  world.settings.programs.push(await findPtOsc());
}

export const definitionOn = async (member, table = 'shop.t') =>
  (await member.sql(`SHOW CREATE TABLE ${table}`))[0]['Create Table'].replace(/ AUTO_INCREMENT=\d+/, '');

/** Returns the definition that every member has. */
export async function sharedDefinition(set, { primary = 'db1', table } = {}) {
  await set.awaitInStep(set.member(primary));
  const [first, ...others] = await Promise.all(set.members.map((member) => definitionOn(member, table)));
  for (const other of others) expect(other).toBe(first);
  return first;
}

/** A table of which the tests can tell every value from its id. */
export const tableOf = (rows) => `
  CREATE TABLE shop.t (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, amount INT, KEY by_amount (amount));
  SET cte_max_recursion_depth = ${rows};
  INSERT INTO shop.t WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < ${rows})
    SELECT n, CONCAT('secret-', n), n % 100 FROM s;
  ANALYZE TABLE shop.t`;

export const ADD_NOTE = 'alter-table orders table=shop.t change="ADD COLUMN note TEXT"';
export const ADD_INDEX = 'alter-table orders table=shop.t change="ADD INDEX by_name (name)"';
export const WIDEN = 'alter-table orders table=shop.t change="MODIFY amount BIGINT"';
