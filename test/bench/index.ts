import { cpus, totalmem } from 'node:os';
import { $ } from 'zx/core';
import { Lab } from '../../infra/lab/lab.js';
import { startBucket } from '../support/s3.js';
import { benchActions } from './actions.js';
import { benchAlterTable } from './alter-table.js';
import { benchAudit } from './audit.js';
import { benchBusyServer } from './busy-server.js';
import { benchCheckup } from './checkup.js';
import { benchCompact } from './compact.js';
import { benchDataMemory, benchImport } from './data.js';
import { benchLoad } from './load.js';
import { benchManyClusters } from './many-clusters.js';
import { benchMha } from './mha.js';
import { benchMydumper, LARGE_TABLE, SMALL_TABLES } from './mydumper.js';
import { benchGalera, benchProxysql } from './proxysql.js';
import { benchRebuild } from './rebuild.js';
import { benchRecovery } from './recovery.js';
import { benchSwitchover } from './switchover.js';
import { benchSwitchoverFaults } from './switchover-faults.js';
import { benchVerifyData } from './verify-data.js';
import { benchWarm } from './warm.js';
import { benchWorkerDeath } from './worker-death.js';

/** For those that are written as tests, but whose verdict depends on the machine's speed. */
const inVitest = (file) => async () => {
  if (!(await $({ stdio: 'inherit', nothrow: true })`vitest run --project bench ${file}`).ok) process.exitCode = 1;
};

const BENCHMARKS = {
  switchover: benchSwitchover,
  proxysql: benchProxysql,
  galera: benchGalera,
  mha: benchMha,
  'switchover-faults': benchSwitchoverFaults,
  'worker-death': benchWorkerDeath,
  load: benchLoad,
  'many-clusters': benchManyClusters,
  actions: benchActions,
  audit: benchAudit,
  checkup: benchCheckup,
  'busy-server': benchBusyServer,
  'verify-data': benchVerifyData,
  'alter-table': benchAlterTable,
  rebuild: benchRebuild,
  warm: benchWarm,
  compact: benchCompact,
  workloads: inVitest('workloads'),
  'shell-pause': inVitest('shell-pause'),
  import: benchImport,
  'import-replicated': (lab) => benchImport(lab, 2),
  mydumper: (lab) => benchMydumper(lab, LARGE_TABLE),
  'mydumper-small-tables': (lab) => benchMydumper(lab, SMALL_TABLES),
  recovery: benchRecovery,
  'data-memory': benchDataMemory,
  'data-memory-bucket': async (lab) => benchDataMemory(lab, { backups: { s3: (await startBucket(lab)).config } }),
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
const unknown = names.find((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown) throw new Error(`There is no benchmark "${unknown}". There are: ${Object.keys(BENCHMARKS).join(', ')}.`);

console.log(
  `${cpus().length} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GB, Node.js ${process.version}`,
);
for (const name of names) {
  const lab = new Lab();
  console.log();
  await BENCHMARKS[name](lab).finally(() => lab.stop());
}
