import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { Writer } from '../../infra/lab/writer.js';
import { pollUntil } from '../../runbooks/wait.js';
import { behindProxies, PROMOTION } from '../support/sql-proxy.js';
import { show, target } from './report.js';
import { startStage } from './stage.js';

const ROUNDS = 7;

/** Two workers run, and the one that has just fenced the primary is lost. */
export async function benchWorkerDeath(lab) {
  const set = await MysqlSet.start(lab, { tls: false });
  const proxies = {};
  const stage = await startStage(lab, { orders: await behindProxies(lab, set, proxies) }, { apart: true });
  const workers = new Set([stage.worker, await stage.start('worker')]);
  const writer = lab.own(await Writer.start(set.members, set.accounts.app, 2));
  const gaps = { SIGKILL: [], SIGSTOP: [] };

  for (let round = 0; round < ROUNDS; round++) {
    for (const signal of Object.keys(gaps)) {
      const { card } = await stage.request('switchover orders to=db2');
      const since = performance.now();
      const fencing = new RegExp(`"run":"${card.metadata.event_payload.id}".*"kind":"announcement"`);
      const striking = proxies.db2.catch(PROMOTION).then(async () => {
        const fencer = () => [...workers].find(({ output }) => fencing.test(output));
        await pollUntil(async () => Boolean(fencer()), 1000);
        fencer().signal(signal);
        return fencer();
      });
      const [, lost] = await Promise.all([stage.approve(card, 'rolled-back'), striking]);
      gaps[signal].push(writer.longestGapMs(since));
      await lost.kill();
      workers.delete(lost);
      workers.add(await stage.start('worker'));
    }
  }

  console.log(
    `A worker is lost inside the write pause, with a second one alive, ${ROUNDS} rounds, time without writes`,
  );
  show('It is killed', gaps.SIGKILL);
  show('It hangs with its connections open, as when its host is gone', gaps.SIGSTOP);
  target('Time without writes, longest', Math.max(...Object.values(gaps).flat()) / 1000, 10, 's');
}
