import { setTimeout as sleep } from 'node:timers/promises';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { mysqlPrograms } from '../support/data.js';
import { findPtOsc } from '../support/schema.js';
import { inTurns, show, target } from './report.js';
import { createFilled, OPTIONS } from './rows.js';
import { startStage } from './stage.js';

const [ROWS, ROUNDS, OPEN_MS, CLIENTS] = [100_000, 3, 30_000, 4];

/** The longest that a query takes while `work` goes on. A transaction that has read the table begins just before it. */
async function longestQuery(primary, login, work) {
  let [longest, isOver] = [0, false];
  const clients = Array.from({ length: CLIENTS }, async (_, client) => {
    const connection = await primary.connect(login);
    for (let id = client + 1; !isOver; id = (id + CLIENTS) % ROWS, await sleep(5)) {
      const began = performance.now();
      await connection.query(
        client % 2 ? 'SELECT total FROM shop.t WHERE id = ?' : 'UPDATE shop.t SET total = total + 1 WHERE id = ?',
        [id],
      );
      longest = Math.max(longest, performance.now() - began);
    }
    await connection.end();
  });
  const blocker = await primary.connect(login);
  await blocker.query('BEGIN');
  await blocker.query('SELECT * FROM shop.t LIMIT 1');
  await Promise.all([work(), sleep(OPEN_MS).then(() => blocker.end())]);
  isOver = true;
  await Promise.all(clients);
  return longest;
}

export async function benchAlterTable(lab) {
  const set = await MysqlSet.start(lab, { options: OPTIONS });
  const [primary] = set.members;
  await createFilled(primary, ROWS);
  const programs = [...(await mysqlPrograms()), await findPtOsc()];
  const { request, approve } = await startStage(lab, { orders: set.config }, { settings: { programs } });
  let columns = 0;
  const change = () => `ADD COLUMN c${++columns} INT`;
  const measure = (work) => longestQuery(primary, set.accounts.app, work);
  const byDbabot = (method) => async () => {
    let { card } = await request(`alter-table orders table=shop.t change="${change()}" method=${method}`);
    if (method !== 'copy') return measure(() => approve(card));
    const copying = await measure(async () => ({ card } = await approve(card, 'awaiting-approval')));
    return Math.max(copying, await measure(() => approve(card)));
  };
  const waits = await inTurns(
    ROUNDS,
    {
      'A bare ALTER': () => measure(() => primary.sql(`ALTER TABLE shop.t ${change()}`)),
      ...Object.fromEntries(['instant', 'inplace', 'copy'].map((method) => [method, byDbabot(method)])),
    },
    { before: () => set.awaitInStep(primary) },
  );
  console.log(`The longest query of ${CLIENTS} clients, beside a transaction that is open for 30 s, ${ROUNDS} rounds`);
  for (const [way, rounds] of Object.entries(waits)) show(way, rounds);
  target('The longest query under dbabot', Math.max(...waits.instant, ...waits.inplace, ...waits.copy), 1000, 'ms');
}
