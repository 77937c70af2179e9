import { setTimeout as sleep } from 'node:timers/promises';
import { $ } from 'zx/core';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { pollUntil } from '../../runbooks/kit/wait.js';
import { median, show, target } from './report.js';
import { READING_MS, startStage } from './stage.js';

const ROUNDS = 11;

/** About 1 GB, kept out of the binary log so that only a clone brings it to the replica. */
const FILL = `
  SET sql_log_bin = 0; SET cte_max_recursion_depth = 200000;
  CREATE TABLE shop.bulk (id INT PRIMARY KEY, filler VARBINARY(7200));
  INSERT INTO shop.bulk WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 128000)
    SELECT i, REPEAT(RANDOM_BYTES(1000), 7) FROM n;
  SET sql_log_bin = 1`;

async function bareRebuild(set, member, donor) {
  const { user, password } = set.accounts.dbabot;
  const lastClone = () =>
    member.value("(SELECT MAX(end_time) FROM performance_schema.clone_progress WHERE stage = 'RECOVERY')").then(String);
  const earlier = await lastClone();
  await member.sql('STOP REPLICA; SET GLOBAL super_read_only = OFF, clone_valid_donor_list = ?', [donor.address]);
  await member.sql("CLONE INSTANCE FROM ?@'127.0.0.1':? IDENTIFIED BY ? REQUIRE SSL", [user, donor.port, password]);
  await pollUntil(async () => ![earlier, 'null'].includes(await lastClone().catch(() => earlier)), 300_000);
  await set.attach(member, donor);
  await set.awaitInStep(donor);
}

export async function benchRebuild(lab) {
  const set = await MysqlSet.start(lab, {
    size: 2,
    options: ['plugin-load-add=mysql_clone.so', 'innodb-redo-log-capacity=512M'],
  });
  const [donor, member] = set.members;
  await donor.sql(FILL);
  const stage = await startStage(lab, { orders: set.config });
  const times = { bare: [], dbabot: [], steps: [] };

  // The first clone is slower, while the donor is still flushing.
  await bareRebuild(set, member, donor);
  for (let round = 0; round < ROUNDS; round++) {
    // Both kinds of round begin on a machine that has rested, and neither pays for writing back the one before.
    await sleep(READING_MS);
    await $`sync`;
    const began = performance.now();
    await bareRebuild(set, member, donor);
    times.bare.push(performance.now() - began);
    // An idle client would hold up the restart. The bare statements have none either.
    await member.disconnect();
    const { card } = await stage.request('rebuild-replica orders member=db2 warm=0s');
    await $`sync`;
    times.dbabot.push((await stage.approve(card)).ms);
    times.steps.push(await stage.timeInSteps(card));
  }

  const copied = await member.value('(SELECT ROUND(SUM(data) / 1048576) FROM performance_schema.clone_progress)');
  console.log(`Rebuild of ${copied} MB, ${ROUNDS} interleaved rounds`);
  show('Bare statements', times.bare);
  show('dbabot, Approve to receipt', times.dbabot);
  show('Of which inside its steps', times.steps);
  target('Rebuild against bare statements', median(times.dbabot) / median(times.bare), 1.2, 'times');
}
