import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { Writer } from '../../infra/lab/writer.js';
import { pollUntil } from '../../runbooks/kit/wait.js';
import { behindProxies, PROMOTION } from '../support/sql-proxy.js';
import { show, target } from './report.js';
import { startStage } from './stage.js';

const ROUNDS = 5;

/** Two workers run, and the one that has just fenced the primary is lost. */
export async function benchWorkerDeath(lab) {
  const set = await MysqlSet.start(lab, { tls: false });
  const proxies = {};
  const stage = await startStage(lab, { orders: await behindProxies(lab, set, proxies) }, { apart: true });
  const workers = new Set([stage.worker, await stage.start('worker')]);
  const writer = lab.own(await Writer.start(set.members, set.accounts.app, 2));
  const replace = async (worker) => {
    workers.delete(worker);
    await worker.kill();
    workers.add(await stage.start('worker'));
  };
  const losses = {
    'It is killed': (lost) => lost.signal('SIGKILL'),
    'It hangs with its connections open, as when its host is gone': (lost) => lost.signal('SIGSTOP'),
    // Temporal serves the oldest poll first, and a fresh second worker has the newest.
    'It hangs, and Temporal hands it the retry too': (lost) => {
      lost.signal('SIGSTOP');
      return replace([...workers].find((worker) => worker !== lost));
    },
  };
  const gaps = Object.fromEntries(Object.keys(losses).map((name) => [name, []]));

  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, lose] of Object.entries(losses)) {
      const { card } = await stage.request('switchover orders to=db2');
      const since = performance.now();
      const fencing = new RegExp(`"run":"${card.metadata.event_payload.id}".*"kind":"announcement"`);
      const striking = proxies.db2.catch(PROMOTION).then(async () => {
        const fencer = () => [...workers].find(({ output }) => fencing.test(output));
        await pollUntil(async () => Boolean(fencer()), 1000);
        const lost = fencer();
        await lose(lost);
        return lost;
      });
      const [, lost] = await Promise.all([stage.approve(card, 'rolled-back'), striking]);
      gaps[name].push(writer.longestGapMs(since));
      await replace(lost);
    }
  }

  console.log(
    `A worker is lost inside the write pause, with a second one alive, ${ROUNDS} rounds, time without writes`,
  );
  for (const [name, values] of Object.entries(gaps)) show(name, values);
  target('Time without writes, longest', Math.max(...Object.values(gaps).flat()) / 1000, 10, 's');
}
