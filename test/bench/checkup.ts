import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { $ } from 'zx/core';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { CLI } from '../../infra/paths.js';
import { statusOf } from '../support/mysql.js';
import { show, target } from './report.js';

const TABLES = 10_000;
const ROUNDS = 5;

/** One table in ten lacks a key, and one in ten has a TEXT column. */
const tableAt = (n) =>
  `CREATE TABLE s${n % 20}.t${n} (id INT ${n % 10 === 0 ? '' : 'PRIMARY KEY'}, a VARCHAR(50), b INT, c DATETIME, d ${n % 10 === 1 ? 'TEXT' : 'CHAR(2)'}, KEY (b))`;

export async function benchCheckup(lab) {
  const set = await MysqlSet.start(lab, { size: 1, options: ['innodb-redo-log-capacity=512M'] });
  const [server] = set.members;
  const config = join(lab.folder, 'dbabot.yaml');
  await writeFile(config, stringify({ clusters: { orders: set.config } }));
  const checkUp = async () => {
    const [asked, began] = [Number(await statusOf(server, 'Questions')), performance.now()];
    const { findings } = (
      await $({ quiet: true, nothrow: true })`${process.execPath} ${CLI} checkup orders --json --config ${config}`
    ).json();
    const ms = performance.now() - began;
    const keyless = findings.filter(({ rule }) => rule === 'primary-key').length;
    return { ms, keyless, statements: Number(await statusOf(server, 'Questions')) - asked - 1 };
  };

  const small = await checkUp();
  await server.sql('SET GLOBAL innodb_flush_log_at_trx_commit = 0, sync_binlog = 0');
  for (let n = 0; n < 20; n++) await server.sql(`CREATE DATABASE s${n}`);
  await Promise.all(
    [0, 1].map(async (first) => {
      for (let n = first; n < TABLES; n += 2) await server.sql(tableAt(n));
    }),
  );
  // The first round then finds nothing cached.
  await server.stop();
  await server.launch();
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) rounds.push(await checkUp());
  if (rounds.some(({ keyless }) => keyless !== TABLES / 10))
    throw new Error(`The checkup missed tables: ${JSON.stringify(rounds)}`);

  console.log(`A checkup of ${TABLES.toLocaleString('en-US')} tables, ${ROUNDS} rounds after a restart`);
  show(
    'dbabot checkup --json',
    rounds.map(({ ms }) => ms),
  );
  console.log(`  With one table: ${Math.round(small.ms)} ms and ${small.statements} statements`);
  target('The slowest round', Math.max(...rounds.map(({ ms }) => ms)) / 1000, 10, 's');
  target(
    'Statements beyond those for one table',
    Math.max(...rounds.map(({ statements }) => statements)) - small.statements,
    2,
    'statements',
  );
}
