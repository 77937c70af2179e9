import { $, which } from 'zx/core';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { inTurns, median, show, target, timeOf } from './report.js';
import { createFilled, OPTIONS } from './rows.js';
import { startStage } from './stage.js';

const [ROWS, ROUNDS, WRITES_A_SECOND] = [2_000_000, 5, 200];

/** Both compare three members while rows all over the table are changed. pt-table-checksum runs with its defaults. */
export async function benchVerifyData(lab) {
  if (!(await which('pt-table-checksum', { nothrow: true })))
    throw new Error('This benchmark needs percona-toolkit installed.');
  const set = await MysqlSet.start(lab, { series: '8.0', options: [...OPTIONS, 'report-host=127.0.0.1'], tls: false });
  const [primary] = set.members;
  await createFilled(primary, ROWS);
  await set.awaitInStep(primary);
  const { run } = await startStage(lab, { orders: set.config });
  const writing = setInterval(
    () =>
      primary
        .sql('UPDATE shop.t SET total = total + 1 WHERE id = ?', [1 + Math.floor(Math.random() * ROWS)])
        .catch(() => {}),
    1000 / WRITES_A_SECOND,
  );
  const options = ['--databases=shop', '--recursion-method=hosts', '--no-check-binlog-format', '--no-version-check'];
  const theirs = async () => {
    const { stdout } = await $({ quiet: true })`pt-table-checksum ${options} ${`h=127.0.0.1,P=${primary.port},u=root`}`;
    if (!new RegExp(`0 +0 +${ROWS} .*shop.t`).test(stdout)) throw new Error(stdout);
  };
  const times = await inTurns(ROUNDS, {
    'pt-table-checksum': () => timeOf(theirs),
    dbabot: () => run('verify-data orders db=shop'),
  }).finally(() => clearInterval(writing));
  console.log(
    `Comparing ${ROWS.toLocaleString('en-US')} rows on three members under ${WRITES_A_SECOND} writes a second, ${ROUNDS} rounds`,
  );
  for (const [tool, rounds] of Object.entries(times)) show(tool, rounds);
  target('dbabot against pt-table-checksum', median(times.dbabot) / median(times['pt-table-checksum']), 1, 'times');
}
