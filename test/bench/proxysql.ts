import { setTimeout as sleep } from 'node:timers/promises';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { GaleraCluster } from '../support/galera/index.js';
import { Clients, TICKS } from '../support/proxysql/clients.js';
import { configOf, IS_REAL, Proxysql, WRITERS } from '../support/proxysql/index.js';
import { median, show, target } from './report.js';
import { startStage } from './stage.js';
import { throughSlack } from './switch-rounds.js';

const WARM_UP_ROUNDS = 2;
/** Lets the last round's repointing and card updates die down. */
const QUIET_MS = 500;
/** The machine has stalls of its own, so both are watched for equally long. */
const WATCHED_EITHER_SIDE_MS = 250;
const LOAD = 'LOAD MYSQL SERVERS TO RUNTIME';

/** The same hold and switch with no checks, on connections that are already open, and on both proxies at once. */
const bareStatements = (set, proxies) => async (from, to) => async () => {
  const onAll = (...statements) => Promise.all(proxies.map((proxy) => proxy.admin(...statements)));
  const catchUp = async () => to.sql('SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 5)', [await from.value('@@gtid_executed')]);
  const inUse = `SELECT COALESCE(SUM(ConnUsed), 0) AS used FROM stats_mysql_connection_pool WHERE hostgroup = ${WRITERS}`;
  const ofWriter = `WHERE hostgroup_id = ${WRITERS}`;
  await catchUp();
  await onAll('SAVE MYSQL SERVERS FROM RUNTIME', `UPDATE mysql_servers SET status = 'OFFLINE_SOFT' ${ofWriter}`, LOAD);
  while ((await onAll(inUse)).some(([{ used }]) => Number(used) > 0));
  await from.sql('SET PERSIST super_read_only = ON, read_only = ON');
  await catchUp();
  await to.sql('STOP REPLICA');
  await to.sql('RESET REPLICA ALL');
  await to.sql('SET PERSIST super_read_only = OFF, read_only = OFF');
  await onAll(`UPDATE mysql_servers SET port = ${to.port}, status = 'ONLINE' ${ofWriter}`, LOAD);
  await onAll('SAVE MYSQL SERVERS TO DISK');
  for (const member of set.members.filter((other) => other !== to)) {
    await member.sql('STOP REPLICA');
    await set.attach(member, to);
  }
};

async function startProxies(lab, set, checkMs) {
  if (!IS_REAL) throw new Error('Figures count only from the real ProxySQL. Name its program in DBABOT_PROXYSQL.');
  await set.members[0].sql(TICKS);
  return Promise.all([1, 2].map(() => Proxysql.start(lab, set, { checkMs })));
}

/** For each contender, by round: the longest write around the change of writer, and in the whole switch. */
async function takeTurns(set, proxies, contenders, rounds) {
  const clients = await Clients.start(proxies);
  const figures = Object.fromEntries(Object.keys(contenders).map((name) => [name, { around: [], during: [] }]));
  let [turn, errors] = [0, 0];
  const writer = () => set.members[turn % set.members.length];
  for (let round = -WARM_UP_ROUNDS; round < rounds; round++)
    for (const [name, prepare] of Object.entries(contenders)) {
      const from = writer();
      turn += 1;
      const act = await prepare(from, writer());
      await sleep(QUIET_MS);
      const since = performance.now();
      await act();
      await clients.flowing();
      const during = clients.longestStallMs(since);
      await sleep(WATCHED_EITHER_SIDE_MS);
      await set.awaitInStep(writer());
      const [{ at }] = await writer().sql('SELECT MAX(at) AS at FROM shop.ticks WHERE port = ?', [from.port]);
      const changedAt = at * 1000 - performance.timeOrigin;
      const around = clients.longestStallMs(changedAt - WATCHED_EITHER_SIDE_MS, changedAt + WATCHED_EITHER_SIDE_MS);
      if (clients.errors.length > errors) console.log(`  Round ${round + 1}, ${name}:`, clients.errors.slice(errors));
      errors = clients.errors.length;
      if (round < 0) continue;
      figures[name].around.push(around);
      figures[name].during.push(during);
    }
  const { lost, doubled } = await clients.tally(writer());
  console.log(`${rounds} rounds, ${clients.ids.length} clients, two proxies, ${clients.writes.length} writes`);
  target('Failed, lost or doubled', clients.errors.length + lost + doubled, 0, 'writes');
  return figures;
}

export async function benchProxysql(lab) {
  const set = await MysqlSet.start(lab, { tls: false });
  const proxies = await startProxies(lab, set, 1000);
  await Promise.all(proxies.map((proxy) => proxy.beforeReplicas()));
  const stage = await startStage(lab, { orders: { ...set.config, proxysql: configOf(proxies) } });
  const contenders = { bare: bareStatements(set, proxies), dbabot: throughSlack(stage) };
  const { bare, dbabot } = await takeTurns(set, proxies, contenders, 50);
  show('Longest stall around the change, bare statements', bare.around);
  show('Longest stall around the change, dbabot', dbabot.around);
  show('Longest stall while it works, bare statements', bare.during);
  show('Longest stall while it works, dbabot', dbabot.during);
  target('Longest stall around the change', median(dbabot.around) / median(bare.around), 1.1, 'times');
  target('Longest stall while it works', median(dbabot.during) / median(bare.during), 1.1, 'times');
}

export async function benchGalera(lab) {
  const galera = await GaleraCluster.start(lab);
  const proxies = await startProxies(lab, galera, 5000);
  await Promise.all(proxies.map((proxy) => proxy.beforeGalera()));
  const stage = await startStage(lab, { orders: { ...galera.config, proxysql: configOf(proxies) } });
  const { dbabot } = await takeTurns(galera, proxies, { dbabot: throughSlack(stage) }, 20);
  show('Longest stall while it works', dbabot.during);
}
