import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { freePort, LOOPBACK } from '../../infra/servers/supervised.js';
import { TemporalServer } from '../../infra/servers/temporal-server.js';
import { target } from './report.js';
import { startStage } from './stage.js';

/** By then heartbeats and redraws are as slow as they get. */
const SETTLED_S = 135;
const SAMPLED_S = 60;
const HOUR_S = 3600;

/** Temporal's own count of what its hosted service charges for, during one long step. */
export async function benchActions(lab) {
  const [metricsPort, file] = [await freePort(), join(lab.folder, 'wait.yaml')];
  const { address } = lab.own(await TemporalServer.start(lab.subfolder('temporal'), 'default', { metricsPort }));
  const steps = [{ title: 'Wait', run: ['sleep', '600'], timeout: '1h' }];
  writeFileSync(file, JSON.stringify({ name: 'wait', summary: 'Wait.', engine: 'mysql', steps }));
  const set = await MysqlSet.start(lab, { size: 1 });
  const stage = await startStage(
    lab,
    { orders: set.config },
    { settings: { temporal: { address }, runbooks: [file] } },
  );
  async function actions() {
    const metrics = await (await fetch(`http://${LOOPBACK}:${metricsPort}/metrics`)).text();
    const counts = [...metrics.matchAll(/^action\{.*\} (\S+)$/gm)].map(([, value]) => Number(value));
    if (counts.length === 0) throw new Error('Temporal has counted no action.');
    return counts.reduce((sum, value) => sum + value, 0);
  }
  await stage.approve((await stage.request('wait orders')).card, 'running');
  await sleep(SETTLED_S * 1000);
  const atFirst = await actions();
  await sleep(SAMPLED_S * 1000);
  const perSecond = ((await actions()) - atFirst) / SAMPLED_S;
  console.log(
    `  ${atFirst} actions until ${SETTLED_S} s into the step, and ${perSecond.toFixed(2)} a second from then on`,
  );
  target(
    'Actions in an hour-long step, at that rate',
    (atFirst + perSecond * (HOUR_S - SETTLED_S)) / HOUR_S,
    1,
    'a second',
  );
}
