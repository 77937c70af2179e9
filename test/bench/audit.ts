import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import Database from 'libsql';
import { stringify } from 'yaml';
import { $ } from 'zx/core';
import { toRow } from '../../adapters/audit/record.js';
import { AuditStore } from '../../adapters/audit/store.js';
import { loadConfig } from '../../infra/config/load.js';
import { CLI } from '../../infra/paths.js';
import { openExistingAudit } from '../../infra/trail.js';
import { startAuditServer } from '../support/audit-server.js';
import { median, show, target } from './report.js';

const RECORDS = 1_000_000;
const ROUNDS = 11;
const CLUSTERS = Array.from({ length: 200 }, (_, index) => `c${index}`);
/** The records of one switchover. */
const KINDS = [
  'requested',
  'planned',
  'decision',
  'announcement',
  ...Array(5).fill(['intent', 'outcome']).flat(),
  'finished',
];
const HEADLINES = ['requested', 'denied', 'decision', 'needs-attention', 'finished'];
const PRINT_PEAK = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';

/** Half of all runs are on c0. The last cluster had only the first run, so its records are the hardest to find. */
const clusterOf = (run) => CLUSTERS[run === 0 ? 199 : run % 2 && 1 + ((run >> 1) % 198)];

function fill(file, first, last, head) {
  const database = new Database(file);
  const insert = database.prepare(`INSERT INTO audit_records VALUES (${Array(13).fill('?')})`);
  let row = head;
  database.exec('PRAGMA cache_size = -500000; BEGIN');
  for (let n = first; n < last; n++) {
    const number = Math.floor(n / KINDS.length);
    const [run, kind] = [`r${number}`, KINDS[n % KINDS.length]];
    const subject = {
      run,
      cluster: clusterOf(number),
      runbook: 'switchover',
      actor: { id: 'U1', name: 'Demo Operator' },
    };
    const summary = kind !== 'finished' ? kind : number % 1000 === 0 ? 'rolled-back: It failed.' : 'succeeded';
    const data = { filler: 'x'.repeat(kind === 'planned' ? 3000 : 200) };
    row = toRow({ key: `${run}/${n}`, at: new Date(n * 1000).toISOString(), kind, ...subject, summary, data }, row);
    insert.run(Object.values(row));
  }
  database.exec('COMMIT; PRAGMA wal_checkpoint(TRUNCATE)');
  database.close();
  return row;
}

const filtersOf = (round) => ({
  'no filter': {},
  'one run': { run: `r${round * 5000}` },
  'one cluster': { clusters: [CLUSTERS[round + 1]] },
  'the busiest cluster, a rare kind': { clusters: ['c0'], kinds: ['membership'] },
  'the busiest cluster, headlines': { clusters: ['c0'], kinds: HEADLINES },
  'a cluster long idle, headlines': { clusters: ['c199'], kinds: HEADLINES },
  '20 clusters, headlines': { clusters: CLUSTERS.slice(round + 1, round + 21), kinds: HEADLINES },
  '199 clusters, headlines, far back': { clusters: CLUSTERS.slice(1), kinds: HEADLINES, before: 50_000 * (round + 1) },
  'an outcome that no run has': { outcome: 'abandoned' },
  'a rare outcome': { outcome: 'rolled-back', kinds: HEADLINES },
  'the usual outcome': { outcome: 'succeeded', kinds: HEADLINES },
  'every cluster, endings': { clusters: CLUSTERS, kinds: ['finished'] },
});

async function measurePages(name, file) {
  const audit = await openExistingAudit(loadConfig(file, []));
  const times = {};
  for (let round = 0; round < ROUNDS; round++) {
    for (const [label, filter] of Object.entries(filtersOf(round))) {
      const began = performance.now();
      await audit.find({ ...filter, limit: 20 });
      times[label] = [...(times[label] ?? []), performance.now() - began];
    }
  }
  await audit.close();
  for (const [label, values] of Object.entries(times)) show(`${name}, ${label}`, values);
  target(`A filtered page from ${name}, slowest median`, Math.max(...Object.values(times).map(median)), 100, 'ms');
}

/** Peak megabytes and seconds of a command, which must have gone through every record. */
async function measureCommand(file, records, ...args) {
  const began = performance.now();
  const { stdout, stderr } = await $({
    quiet: true,
  })`${process.execPath} --import ${PRINT_PEAK} ${CLI} audit ${args} --config ${file} | tail -n 3`;
  if (!stdout.replaceAll(',', '').includes(String(records))) throw new Error(`${args} ended with: ${stdout}`);
  return { megabytes: Number(stderr) / 1024, seconds: (performance.now() - began) / 1000 };
}

export async function benchAudit(lab) {
  const { config: audit } = await startAuditServer(lab, [
    'innodb-buffer-pool-size=2G',
    'innodb-redo-log-capacity=1G',
    'skip-log-bin',
  ]);
  const clusters = { c0: { engine: 'mysql', members: { db1: 'db1.example.com' }, user: 'unused', password: 'unused' } };
  // MySQL goes first: an export from the file is recorded there, and the copy then lacks that record.
  const files = { MySQL: join(lab.folder, 'mysql.yaml'), SQLite: join(lab.folder, 'sqlite.yaml') };
  await writeFile(files.SQLite, stringify({ clusters }));
  await writeFile(files.MySQL, stringify({ clusters, audit }));
  const trail = join(lab.subfolder('data'), 'audit.db');
  const local = await AuditStore.open(trail);

  const costs = {};
  for (const records of [RECORDS / 10, RECORDS]) {
    const head = await local.head();
    fill(trail, head?.seq ?? 0, records, head);
    await $({ quiet: true })`${process.execPath} ${CLI} audit migrate --config ${files.MySQL}`;
    for (const [name, file] of Object.entries(files)) {
      for (const command of ['verify', 'export']) {
        const label = `${command} from ${name}`;
        costs[label] = [...(costs[label] ?? []), await measureCommand(file, records, command)];
      }
    }
  }

  await local.close();

  console.log(
    `An audit trail of ${RECORDS.toLocaleString('en-US')} records, pages of 20, ${ROUNDS} interleaved rounds`,
  );
  for (const [name, file] of Object.entries(files)) await measurePages(name, file);
  for (const [label, [tenth, whole]] of Object.entries(costs)) {
    const peaks = `${Math.round(whole.megabytes)} MB at its peak, against ${Math.round(tenth.megabytes)} MB for a tenth`;
    console.log(`  ${label}: ${whole.seconds.toFixed(1)} s, ${peaks}`);
    target(`Memory of ${label}, for ten times the records`, whole.megabytes / tenth.megabytes, 1.25, 'times');
  }
}
