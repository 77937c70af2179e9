import { setTimeout as sleep } from 'node:timers/promises';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { Writer } from '../../infra/lab/writer.js';
import { pollUntil } from '../../runbooks/wait.js';
import { median, show, target } from './report.js';
import { startStage } from './stage.js';

const ROUNDS = 20;
const WARM_UP_ROUNDS = 2;
/** Lets the last round's repointing and card updates die down, so that they count against nobody. */
const QUIET_MS = 700;

/** The fastest way by hand, with no checks, on connections that are already open. */
async function bareSwitchover(set, from, to) {
  const catchUp = async () => to.sql('SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 5)', [await from.value('@@gtid_executed')]);
  await catchUp();
  await from.sql('SET PERSIST super_read_only = ON, read_only = ON');
  await catchUp();
  await to.sql('STOP REPLICA');
  await to.sql('RESET REPLICA ALL');
  await to.sql('SET PERSIST super_read_only = OFF, read_only = OFF');
  for (const member of set.members.filter((candidate) => candidate !== to)) {
    await member.sql('STOP REPLICA');
    await set.attach(member, to);
  }
}

export async function benchSwitchover(lab) {
  const set = await MysqlSet.start(lab);
  const stage = await startStage(lab, { orders: set.config });
  const writer = lab.own(await Writer.start(set.members, set.accounts.app, 2));
  const figures = { bare: [], dbabot: [], bareLongest: [], dbabotLongest: [], plan: [], finish: [] };
  let turn = 0;

  async function measure(name, prepare) {
    const [from, to] = [set.members[turn % 3], set.members[++turn % 3]];
    const act = await prepare(from, to);
    await sleep(QUIET_MS);
    const since = performance.now();
    await act();
    await pollUntil(async () => writer.acknowledged.at(-1).member === to.name, 10_000);
    const last = writer.acknowledged.findLastIndex(({ member }) => member === from.name);
    figures[name].push(writer.acknowledged[last + 1].at - writer.acknowledged[last].at);
    figures[`${name}Longest`].push(writer.longestGapMs(since));
    await set.awaitInStep(to);
  }

  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    if (round === 0) for (const values of Object.values(figures)) values.length = 0;
    await measure('bare', async (from, to) => () => bareSwitchover(set, from, to));
    await measure('dbabot', async (_, to) => {
      const { card, ms } = await stage.request(`switchover orders to=${to.name}`);
      figures.plan.push(ms);
      return async () => figures.finish.push((await stage.approve(card)).ms);
    });
  }
  await writer.stop();
  if ((await writer.missingOn(set.members[turn % 3])).length > 0) throw new Error('Acknowledged writes were lost.');

  console.log(
    `Switchover, ${ROUNDS} interleaved rounds, MySQL ${await set.members[0].value('@@version')}, a write every 2 ms`,
  );
  show('Longest gap between writes, bare SQL', figures.bareLongest);
  show('Longest gap between writes, dbabot', figures.dbabotLongest);
  show('Gap at the change of primary, bare SQL', figures.bare);
  show('Gap at the change of primary, dbabot', figures.dbabot);
  show('Command to plan card', figures.plan);
  show('Approve to receipt', figures.finish);
  target('Write pause against bare SQL', median(figures.dbabotLongest) / median(figures.bareLongest), 1.5, 'times');
  target('Command to plan card, slowest', Math.max(...figures.plan) / 1000, 2, 's');
}
