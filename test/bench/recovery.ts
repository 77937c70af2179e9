import { join } from 'node:path';
import { $ } from 'zx/core';
import { Catalogue } from '../../adapters/backups/catalogue.js';
import { Readers } from '../../adapters/mysql/connection.js';
import { scratchMysql } from '../../adapters/mysql/scratch-server.js';
import { withScratch } from '../../adapters/scratch.js';
import { findTool } from '../../adapters/tools.js';
import { loadConfig } from '../../infra/config/load.js';
import { Lab } from '../../infra/lab/lab.js';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { packagePath } from '../../infra/paths.js';
import { gtidsOf, mysqlPrograms } from '../support/data.js';
import { inTurns, median, show, target } from './report.js';
import { createFilled, OPTIONS } from './rows.js';
import { startStage } from './stage.js';

const ROWS = 10_000_000;
const SMALL_ROWS = 10_000;
const ROUNDS = 3;
/** It dumps with mysqldump, and recovers only whole databases. */
const RELEASE = '882dff4b2ae09113b20353d1fc746ceacc895d4b';
const FILL_SMALL = `REPLACE INTO shop.small SELECT * FROM shop.t WHERE id <= ${SMALL_ROWS}`;

async function buildRelease(lab) {
  const cwd = lab.subfolder('release');
  await $`git -C ${packagePath()} archive ${RELEASE} | tar -xf - -C ${cwd}`;
  await $({ cwd, quiet: true })`npm ci --include=dev --ignore-scripts && npm run build`;
  return join(cwd, 'dist', 'infra', 'cli', 'main.js');
}

async function stageOf(lab, set, cli) {
  const settings = { backups: { folder: lab.subfolder('backups') }, programs: await mysqlPrograms() };
  return startStage(lab, { orders: set.config }, { apart: true, settings, cli });
}

async function expectRows(server, table, rows) {
  const [{ found }] = await server.query(`SELECT COUNT(*) AS found FROM ${table}`);
  if (Number(found) !== rows) throw new Error(`${table} has ${found} rows.`);
}

/** From nothing to a server that has every row. */
async function benchScratch(lab, { port }) {
  const [cluster] = loadConfig(join(lab.folder, 'dbabot.yaml'), ['databases']).clusters;
  const [catalogue, dump] = [await Catalogue.open(cluster), join(lab.folder, 'shop.sql')];
  const [{ manifest }] = await catalogue.list();
  const [mysql, mysqldump] = await Promise.all(['mysql', 'mysqldump'].map((name) => findTool(cluster, name)));
  await $`${mysqldump} --no-defaults -h 127.0.0.1 -P ${port} -u root --set-gtid-purged=OFF --databases shop > ${dump}`;

  const ready = (origin, fill) => () =>
    Readers.use(cluster, async (readers) => {
      const [began, like] = [performance.now(), await readers.of('db1')];
      const { signal } = new AbortController();
      return withScratch(cluster, await scratchMysql(cluster, like, origin), signal, async (server, { socket }) => {
        await fill?.(server, socket);
        const ms = performance.now() - began;
        await expectRows(server, 'shop.t', ROWS);
        return ms;
      });
    });
  async function load(server, socket) {
    await server.change('ALTER INSTANCE DISABLE INNODB REDO_LOG');
    await $`${mysql} --no-defaults --socket=${socket} < ${dump}`;
  }
  const physical = ready({ archive: () => catalogue.read(manifest.name, manifest.data) });
  const times = await inTurns(ROUNDS, { dump: ready({}, load), physical }, { before: () => $`sync` });
  show('A scratch server, and a dump loaded with mysql', times.dump);
  show('A scratch server from a physical backup', times.physical);
  target('Physical against the dump', median(times.physical) / median(times.dump), 0.1, 'times');
}

async function benchOneTable(primary, ours, released) {
  const position = await primary.value('@@gtid_executed');
  let skip;
  const recover =
    ({ run }, params = '') =>
    () =>
      run(`recover-database orders db=shop skip=${skip} ${params}`, 2);
  const times = await inTurns(
    ROUNDS,
    { released: recover(released), table: recover(ours, 'table=small') },
    {
      async before() {
        skip = await gtidsOf(primary, 'DELETE FROM shop.small');
        await primary.sql('UPDATE shop.t SET total = total + 1 WHERE id <= 1000');
        await $`sync`;
      },
      // The next round finds the server and its logs as the backups did.
      async after() {
        await expectRows({ query: (sql) => primary.sql(sql) }, 'shop_restored.small', SMALL_ROWS);
        await primary.sql(
          `DROP DATABASE shop_restored; UPDATE shop.t SET total = total - 1 WHERE id <= 1000; ${FILL_SMALL};
           RESET BINARY LOGS AND GTIDS; SET GLOBAL gtid_purged = ?`,
          [position],
        );
      },
    },
  );
  show('The whole database, by the earlier release', times.released);
  show('One table', times.table);
  target('One table against the whole', median(times.table) / median(times.released), 0.1, 'times');
}

export async function benchRecovery(lab) {
  const set = await MysqlSet.start(lab, { size: 1, options: [...OPTIONS, 'plugin-load-add=mysql_clone.so'] });
  const [[primary], releaseLab] = [set.members, lab.own(new Lab())];
  const [cli] = await Promise.all([buildRelease(releaseLab), createFilled(primary, ROWS)]);
  await primary.sql(`CREATE TABLE shop.small LIKE shop.t; ${FILL_SMALL}; FLUSH LOCAL BINARY LOGS`);
  const [ours, released] = [await stageOf(lab, set), await stageOf(releaseLab, set, cli)];

  console.log(`${ROWS.toLocaleString('en-US')} rows, ${ROUNDS} rounds`);
  show('A physical backup', [await ours.run('backup orders method=clone')]);
  await benchScratch(lab, primary);
  show('A dump', [await ours.run('backup orders')]);
  show('A dump, by the earlier release', [await released.run('backup orders')]);
  await benchOneTable(primary, ours, released);
}
