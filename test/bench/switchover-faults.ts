import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { Writer } from '../../infra/lab/writer.js';
import { pollUntil } from '../../runbooks/kit/wait.js';
import { behindProxies, FENCE } from '../support/sql-proxy.js';
import { median, show, target } from './report.js';
import { startStage } from './stage.js';

const ROUNDS = 7;

/** The timing side of two faults whose outcomes the tests check. */
export async function benchSwitchoverFaults(lab) {
  const set = await MysqlSet.start(lab, { tls: false, size: 2 });
  const proxies = {};
  const stage = await startStage(lab, { orders: await behindProxies(lab, set, proxies) });
  const writer = lab.own(await Writer.start(set.members, set.accounts.app, 2));
  const gaps = { stalled: [], calm: [], throttled: [] };

  for (let round = 0; round < ROUNDS; round++) {
    const { card } = await stage.request('switchover orders to=db2 max-pause=1s');
    const since = performance.now();
    const stalling = proxies.db1.catch(FENCE).then((fence) => {
      fence.send();
      return proxies.db2.catch(/WAIT_FOR_EXECUTED/);
    });
    await Promise.all([stage.approve(card, 'rolled-back'), stalling]);
    gaps.stalled.push(writer.longestGapMs(since));

    for (const [name, to] of [
      ['calm', 'db2'],
      ['throttled', 'db1'],
    ]) {
      const planned = await stage.request(`switchover orders to=${to}`);
      const approvedAt = performance.now();
      stage.slack.fault = () => (name === 'throttled' ? 'rate-limit' : undefined);
      const finishing = stage.approve(planned.card);
      await pollUntil(async () => writer.acknowledged.at(-1).member === to, 30_000);
      gaps[name].push(writer.longestGapMs(approvedAt));
      stage.slack.fault = () => undefined;
      await finishing;
    }
  }

  console.log(`Switchover under faults, ${ROUNDS} rounds, longest gap between writes`);
  show('The candidate stops answering after the fence, max-pause=1s', gaps.stalled);
  show('Slack answers normally', gaps.calm);
  show('Slack answers 429 throughout', gaps.throttled);
  target('Writes return despite a stalled candidate, slowest', Math.max(...gaps.stalled), 1000, 'ms');
  target('Write pause under 429 against normal', median(gaps.throttled) / median(gaps.calm), 1.5, 'times');
}
