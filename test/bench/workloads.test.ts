/** What dbabot makes of a server under sysbench. How hard that presses the server depends on the machine. */

import { describe, expect, onTestFinished, test } from 'vitest';
import { readRedo } from '../../adapters/mysql/redo.js';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { TOO_HIGH } from '../../runbooks/mysql/lib/checkpoint-age.js';
import { sample } from '../../runbooks/mysql/tune-flushing/sampling.js';
import { checkUp } from '../../runbooks/reports/checkup/index.js';
import { isFinal } from '../../workflows/contract/run.js';
import { clusterFrom } from '../support/config.js';
import { useDirect } from '../support/direct.js';
import { settingOf } from '../support/mysql.js';
import { fillSysbench } from '../support/sysbench.js';

const MB = 1024 ** 2;
const world = useDirect();

describe('tune-flushing', () => {
  const knobs = () =>
    Promise.all(
      ['innodb_io_capacity', 'innodb_io_capacity_max', 'innodb_redo_log_capacity'].map((name) =>
        settingOf(world.db('db1'), name),
      ),
    );
  const reader = () => ({ query: (sql, values) => world.db('db1').sql(sql, values) });

  async function underWrites({ redo, io, ioMax, rate }) {
    const primary = world.db('db1');
    const sysbench = await fillSysbench(world.set);
    // The replicas would take the cores that the primary needs.
    for (const name of ['db2', 'db3']) await world.db(name).sql('STOP REPLICA');
    const settle = async (bytes, least, most) => {
      await primary.sql(
        'SET GLOBAL innodb_io_capacity = 100, innodb_io_capacity_max = ?, innodb_io_capacity = ?, innodb_redo_log_capacity = ?',
        [most, least, bytes],
      );
      await expect.poll(async () => (await readRedo(reader())).capacity).toBe(bytes);
    };
    await settle(redo, io, ioMax);
    const writing = sysbench(primary, '--threads=4', `--rate=${rate}`, '--time=300', 'run').run();
    let stopping;
    const stop = () => (stopping ??= writing.kill());
    onTestFinished(() => stop().then(() => settle(32 * MB, 10_000, 20_000)));
    await expect.poll(async () => (await sample(reader(), 500)).redoPerSecond).toBeGreaterThan(30_000);
  }

  const untilAtMaximum = () => expect.poll(async () => (await sample(reader(), 1000)).peak).toBeGreaterThan(TOO_HIGH);

  test('under sysbench with too little redo, ends with checkpoint age below its maximum', {
    timeout: 300_000,
  }, async () => {
    await underWrites({ redo: 8 * MB, io: 100, ioMax: 100, rate: 300 });
    await untilAtMaximum();
    const run = await world.approved('tune-flushing orders sample=3s max-redo=128M max-io=800');
    // Six moves of up to ten samples each take longer than a run is usually waited for.
    await expect.poll(() => isFinal(run.state), { timeout: 240_000 }).toBe(true);
    await run.reaches('succeeded');
    expect(run.text).toMatch(
      /Checkpoint age before: [▁-█]{24} up to (8[5-9]|9\d|1\d\d)(\.\d)?%[\s\S]*Checkpoint age after: [▁-█]{24}[\s\S]*Persisted: /,
    );
    expect((await sample(reader(), 8000)).peak, run.text).toBeLessThan(TOO_HIGH);
    const [, [ioMax], [redo]] = await knobs();
    expect(Number(ioMax) > 100 || Number(redo) > 8 * MB).toBe(true);
    expect([Number(ioMax) <= 800, Number(redo) <= 128 * MB]).toEqual([true, true]);
    expect((await knobs()).filter(([now, persisted]) => persisted !== null && persisted !== now)).toEqual([]);
  });

  test('puts everything back when its bounds allow too little', async () => {
    await underWrites({ redo: 8 * MB, io: 100, ioMax: 100, rate: 300 });
    await untilAtMaximum();
    const before = await knobs();
    const run = await (await world.approved('tune-flushing orders sample=2s max-redo=8M max-io=110')).reaches(
      'rolled-back',
    );
    expect(run.text).toMatch(/stays at its maximum within these bounds[\s\S]*Checkpoint age before/);
    expect(await knobs()).toEqual(before);
  });
});

test('under heavy writes with too little redo, flushing, latches and the adaptive hash index are found by the checkup', async () => {
  const options = [
    ...[
      'innodb-redo-log-capacity=8M',
      'innodb-buffer-pool-size=1G',
      'innodb-buffer-pool-instances=2',
      'innodb-page-cleaners=1',
    ],
    ...[
      'innodb-doublewrite-pages=4',
      'innodb-io-capacity-max=200000',
      'innodb-adaptive-flushing=OFF',
      'innodb-adaptive-hash-index=ON',
    ],
    "performance-schema-instrument='wait/synch/%/innodb/%=ON'",
  ];
  const set = await MysqlSet.start(world.lab, { size: 1, options });
  const [server] = set.members;
  const found = async () => (await checkUp(clusterFrom(world.lab, set.config))).findings.map(({ rule }) => rule);
  const sysbench = await fillSysbench(set);
  const writing = sysbench(server, '--threads=32', '--time=170', 'run').run();
  onTestFinished(() => writing.kill());
  const seen = new Set();
  await expect
    .poll(async () => [...(await found()).reduce((all, rule) => all.add(rule), seen)])
    .toEqual(
      expect.arrayContaining([
        'checkpoint-age',
        'doublewrite-pages',
        'page-cleaners',
        'contention',
        'adaptive-hash-index',
      ]),
    );
});
