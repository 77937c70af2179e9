import { createReadStream, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { $ } from 'zx/core';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { foldersOf, mysqld, mysqldump } from '../../infra/lab/programs.js';
import { inTurns, median, peakMegabytes, show, target } from './report.js';
import { linesOf, loadLines, OPTIONS, TABLE } from './rows.js';
import { startStage } from './stage.js';

const ROWS = 2_000_000;
const ROUNDS = 5;

async function begin(lab, size, files, { settings: more, ...stageOptions } = {}) {
  const set = await MysqlSet.start(lab, { size, options: OPTIONS });
  const imports = lab.subfolder('imports');
  for (const rows of files) await writeFile(join(imports, `${rows}.csv`), linesOf(rows));
  const settings = {
    imports: { folder: imports },
    backups: { folder: lab.subfolder('backups') },
    programs: await foldersOf(mysqld('8.4'), mysqldump('8.4')),
    ...more,
  };
  const stage = await startStage(lab, { orders: set.config }, { settings, ...stageOptions });
  const [primary] = set.members;
  return {
    set,
    stage,
    pathOf: (rows) => join(imports, `${rows}.csv`),
    run: stage.run,
    async emptyTable() {
      await primary.sql(`DROP TABLE IF EXISTS shop.t; ${TABLE}`);
      await set.awaitInStep(primary);
      for (const member of set.members) await member.sql('FLUSH LOCAL BINARY LOGS; PURGE BINARY LOGS BEFORE NOW()');
      await $`sync`;
    },
  };
}

export async function benchImport(lab, size = 1) {
  const { set, stage, pathOf, emptyTable } = await begin(lab, size, [ROWS]);
  const [primary] = set.members;
  const checksums = new Set();
  async function plain() {
    const began = performance.now();
    await loadLines(primary, () => createReadStream(pathOf(ROWS)));
    const onPrimary = performance.now() - began;
    await set.awaitInStep(primary);
    return { onPrimary, everywhere: performance.now() - began };
  }
  async function dbabot() {
    const planned = await stage.request(`import-table orders table=shop.t file=${ROWS}.csv`);
    const { ms } = await stage.approve(planned.card);
    return { loading: ms, inAll: planned.ms + ms };
  }
  const times = await inTurns(
    ROUNDS,
    { plain, dbabot },
    {
      before: emptyTable,
      after: async () => checksums.add((await set.members.at(-1).sql('CHECKSUM TABLE shop.t'))[0].Checksum),
    },
  );
  if (checksums.size !== 1) throw new Error('The two ways of loading left different rows.');

  const megabytes = Math.round(statSync(pathOf(ROWS)).size / 2 ** 20);
  console.log(
    `Importing ${ROWS.toLocaleString('en-US')} rows (${megabytes} MB) into a set of ${size}, ${ROUNDS} rounds`,
  );
  const everywhere = times.plain.map((each) => each.everywhere);
  show(
    'One LOAD DATA, on the primary',
    times.plain.map((each) => each.onPrimary),
  );
  show('One LOAD DATA, until every member has it', everywhere);
  const [loading, inAll] = ['loading', 'inAll'].map((part) => times.dbabot.map((each) => each[part]));
  show('dbabot, Approve to receipt', loading);
  show('dbabot, with the plan that reads the file through', inAll);
  target('dbabot against one LOAD DATA', median(loading) / median(everywhere), 1, 'times');
  target('The same, with the plan', median(inAll) / median(everywhere), 1.1, 'times');
}

/** Each run has a worker of its own, since a peak cannot be taken back. */
export async function benchDataMemory(lab, settings) {
  const sizes = [ROWS / 2, ROWS * 5];
  const { set, stage, run, emptyTable } = await begin(lab, 1, sizes, { apart: true, settings });
  let { worker } = stage;
  const peaks = { 'import-table': [], backup: [], restore: [] };
  for (const rows of sizes) {
    await emptyTable();
    for (const [runbook, found] of Object.entries(peaks)) {
      await worker.stop();
      worker = await stage.start('worker');
      const ms = await run(`${runbook} orders ${runbook === 'import-table' ? `table=shop.t file=${rows}.csv` : ''}`);
      found.push(peakMegabytes(worker));
      console.log(
        `${runbook}, ${rows.toLocaleString('en-US')} rows: ${(ms / 1000).toFixed(1)} s, peak ${Math.round(found.at(-1))} MB`,
      );
    }
    if ((await set.members[0].value('(SELECT COUNT(*) FROM shop_restored.t)')) !== rows)
      throw new Error('Rows are missing.');
    await set.members[0].sql('DROP DATABASE shop_restored');
  }
  for (const [runbook, [small, large]] of Object.entries(peaks))
    target(`The worker's peak memory in ${runbook}, with ten times the rows`, large / small, 1.25, 'times');
}
