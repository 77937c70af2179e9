import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { median, target } from './report.js';
import { startStage } from './stage.js';

const ROWS = 400_000;
const ROUNDS = 3;
const READS = 20_000;
/** A fifth of the table, in its middle, where no scan from an end would find it. */
const HOT = { from: 0.4 * ROWS, rows: 0.2 * ROWS };

async function diskReadsFor(member) {
  const count = async () => Number((await member.sql("SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_reads'"))[0].Value);
  const before = await count();
  for (let read = 0; read < READS; read += 100) {
    const ids = Array.from({ length: 100 }, (_, index) => HOT.from + (((read + index) * 7919) % HOT.rows));
    await member.sql('SELECT MAX(filler) FROM shop.t WHERE id IN (?)', [ids]);
  }
  return (await count()) - before;
}

export async function benchWarm(lab) {
  const set = await MysqlSet.start(lab, { options: ['innodb-buffer-pool-size=256M', 'innodb-redo-log-capacity=256M'] });
  const [primary, donor, member] = set.members;
  await primary.sql(`CREATE TABLE shop.t (id INT PRIMARY KEY, filler CHAR(250)); SET cte_max_recursion_depth = ${ROWS};
    INSERT INTO shop.t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${ROWS}) SELECT i, REPEAT('x', 250) FROM n`);
  await set.awaitInStep(primary);
  // A restart drops most of what the load left in the donor's pool.
  await donor.stop();
  await donor.launch();
  await donor.sql('SET GLOBAL super_read_only = ON');
  await set.awaitInStep(primary);
  await diskReadsFor(donor);

  const stage = await startStage(lab, { orders: set.config });
  const reads = { '0s': [], '5min': [] };
  for (let round = 0; round < ROUNDS; round++) {
    for (const [warm, counts] of Object.entries(reads)) {
      // A list that an earlier round left would warm the cold one too.
      await rm(join(donor.folder, 'data', 'ib_buffer_pool'), { force: true });
      await stage.approve((await stage.request(`rebuild-replica orders member=db3 donor=db2 warm=${warm}`)).card);
      counts.push(await diskReadsFor(member));
    }
  }
  console.log(
    `Pages read from disk in ${READS} reads on a rebuilt replica: cold ${reads['0s']}, warmed ${reads['5min']}`,
  );
  target('Warmed against cold', median(reads['5min']) / median(reads['0s']), 0.2, 'times');
}
