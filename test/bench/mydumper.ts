import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { $, which } from 'zx/core';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { mysqlPrograms, tablesIn } from '../support/data.js';
import { inTurns, median, show, target, timeOf } from './report.js';
import { createFilled, OPTIONS } from './rows.js';
import { startStage } from './stage.js';

const ROUNDS = 5;
const THREADS = 4;
/** Without it, one thread has a whole table. */
const CHUNK_ROWS = 250_000;

export const LARGE_TABLE = { name: '2,000,000 rows', limit: 1, fill: (primary) => createFilled(primary, 2_000_000) };

export const SMALL_TABLES = {
  name: '1,000 tables of 100 rows',
  limit: 1.2,
  async fill(primary) {
    await createFilled(primary, 10_000);
    for (let n = 0; n < 1000; n++)
      await primary.sql(`CREATE TABLE shop.t${n} LIKE shop.t; INSERT INTO shop.t${n} SELECT * FROM shop.t LIMIT 100`);
    await primary.sql('DROP TABLE shop.t');
  },
};

async function checksumsOf(member, db) {
  const tables = (await tablesIn(member, db)).map((table) => `${db}.${table}`);
  return (await member.sql('CHECKSUM TABLE ??', [tables])).map(({ Checksum }) => Checksum).join();
}

async function throughMydumper(lab, set) {
  const [primary, replica] = set.members;
  const [defaults, folder] = [join(lab.folder, 'client.cnf'), join(lab.folder, 'mydumper')];
  await writeFile(defaults, '[client]\nuser=root\nprotocol=tcp\n');
  const at = ({ port }) => [
    `--defaults-file=${defaults}`,
    '--host=127.0.0.1',
    `--port=${port}`,
    `--threads=${THREADS}`,
  ];
  // It takes the idle threads of replication for long queries, and would give up.
  const how = ['--database=shop', `--rows=${CHUNK_ROWS}`, '--long-query-guard=86400'];
  return async () => {
    const dump = await timeOf(() => $`mydumper ${at(replica)} ${how} -o ${folder}`);
    const load = await timeOf(async () => {
      await $`myloader ${at(primary)} --database=shop_restored --enable-binlog -d ${folder}`;
      await set.awaitInStep(primary);
    });
    await rm(folder, { recursive: true });
    return { dump, load };
  };
}

/** Both dump a replica, and load through the primary until three members have the copy. */
export async function benchMydumper(lab, { name, limit, fill }) {
  if (!(await which('mydumper', { nothrow: true }))) throw new Error('This benchmark needs mydumper installed.');
  const set = await MysqlSet.start(lab, { series: '8.0', options: OPTIONS, tls: false });
  const [primary, , last] = set.members;
  await fill(primary);
  await set.awaitInStep(primary);
  const original = await checksumsOf(primary, 'shop');
  const backups = { folder: lab.subfolder('backups'), threads: THREADS };
  const { run } = await startStage(
    lab,
    { orders: set.config },
    { settings: { backups, programs: await mysqlPrograms('8.0') } },
  );

  const dbabot = async () => ({ dump: await run('backup orders member=db2'), load: await run('restore orders') });
  const times = await inTurns(
    ROUNDS,
    { mydumper: await throughMydumper(lab, set), dbabot },
    {
      before: () => $`sync`,
      async after() {
        if ((await checksumsOf(last, 'shop_restored')) !== original) throw new Error('The copy differs.');
        await primary.sql('DROP DATABASE shop_restored');
        await rm(join(backups.folder, 'orders'), { recursive: true, force: true });
        await set.awaitInStep(primary);
      },
    },
  );

  console.log(`Dumping and restoring ${name}, ${THREADS} threads, ${ROUNDS} rounds`);
  for (const [tool, rounds] of Object.entries(times))
    for (const part of ['dump', 'load'])
      show(
        `${tool}, ${part}`,
        rounds.map((round) => round[part]),
      );
  const [theirs, ours] = [times.mydumper, times.dbabot].map((rounds) => rounds.map(({ dump, load }) => dump + load));
  show('mydumper, in all', theirs);
  show('dbabot, in all', ours);
  target('dbabot against mydumper and myloader', median(ours) / median(theirs), limit, 'times');
}
