import { setTimeout as sleep } from 'node:timers/promises';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { textOf, until } from '../support/run.js';
import { show, target, timeOf } from './report.js';
import { startStage } from './stage.js';

const [SESSIONS, BLOCKED, ROUNDS] = [2000, 500, 5];
const WINDOW_MS = 1000;

/** From the command to its first answer in Slack. All that wait want one row, which is the worst for InnoDB's list of waits. */
export async function benchBusyServer(lab) {
  const set = await MysqlSet.start(lab, {
    options: ['max-connections=3000', 'open-files-limit=20000', 'innodb-lock-wait-timeout=3600'],
  });
  const [primary] = set.members;
  const { slack } = await startStage(lab, { orders: set.config });
  await primary.sql("INSERT INTO shop.orders VALUES ('hot', 0)");
  const sessions = [];
  for (let n = 0; n < SESSIONS; n++) sessions.push(await primary.connect(set.accounts.app));
  const change = "UPDATE shop.orders SET n = n + 1 WHERE writer = 'hot'";
  for (const sql of ['BEGIN', change]) await sessions[0].query(sql);
  for (const session of sessions.slice(1, BLOCKED + 1)) session.query(change).catch(() => {});
  await sleep(6000);

  console.log(`${SESSIONS} sessions on the primary, ${BLOCKED} of them blocked, ${ROUNDS} rounds`);
  const waits = async () => (await primary.sql("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_waits'"))[0].Value;
  const before = await waits();
  for (const [command, expected, windowMs = 0] of [
    ['status orders', `${BLOCKED} sessions blocked on db1`],
    ['sessions orders', `blocks ${BLOCKED}`],
    [`queries orders for=${WINDOW_MS}ms`, `${BLOCKED} calls, still running`, WINDOW_MS],
    ['space orders', 'shop.orders'],
  ]) {
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      const ms = await timeOf(async () => {
        const { replies } = await slack.command(USERS.operator, `/dba ${command}`);
        await until(
          () => 'an answer',
          () => replies.length > 0,
        );
        if (!textOf(replies[0]).includes(expected)) throw new Error(textOf(replies[0]));
      });
      times.push(ms - windowMs);
    }
    show(`${command}${windowMs ? ', beyond its window' : ''}`, times);
    target(`The slowest ${command.split(' ')[0]}`, Math.max(...times) / 1000, 3, 's');
  }
  target('Row lock waits that they added', (await waits()) - before, 0, 'waits');
  for (const session of sessions) session.destroy();
}
