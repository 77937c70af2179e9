/** A ProxySQL on loopback: the program that `DBABOT_PROXYSQL` names, or else the stand-in. */

import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { freePort, LOOPBACK, Supervised } from '../../../infra/servers/supervised.js';
import { until } from '../run.js';
import { StandIn } from './stand-in.js';

export const IS_REAL = Boolean(process.env.DBABOT_PROXYSQL);
export const [WRITERS, READERS, BACKUPS, OFFLINE] = [10, 20, 30, 40];

const ADMIN = { user: 'dbabot_admin', password: 'proxy-admin-password' };

async function startReal({ folder, adminPort, port, login, users, monitor, checkMs }, isReady) {
  const listed = Object.entries(users).map(
    ([user, { password, hostgroup }]) =>
      `{ username="${user}", password="${password}", default_hostgroup=${hostgroup} }`,
  );
  const config = `
    admin_variables={ admin_credentials="${login.user}:${login.password}", mysql_ifaces="${LOOPBACK}:${adminPort}" }
    mysql_variables={ interfaces="${LOOPBACK}:${port}", threads=2, default_schema="information_schema",
      monitor_username="${monitor.user}", monitor_password="${monitor.password}", monitor_read_only_interval=${checkMs},
      monitor_read_only_timeout=5000, monitor_galera_healthcheck_interval=${checkMs} }
    mysql_users=(${listed})`;
  await writeFile(join(folder, 'proxysql.cnf'), config);
  const args = [
    '--foreground',
    '--no-version-check',
    '--exit-on-error',
    '-c',
    join(folder, 'proxysql.cnf'),
    '-D',
    folder,
  ];
  const program = new Supervised({ command: process.env.DBABOT_PROXYSQL, args, log: join(folder, 'log') });
  await program.awaitReady('ProxySQL', isReady);
  return program;
}

export class Proxysql {
  static async start(lab, set, { checkMs = 200 } = {}) {
    const [adminPort, port, { app, dbabot }] = [await freePort(), await freePort(), set.accounts];
    const users = Object.fromEntries(
      [app, dbabot].map(({ user, password }) => [user, { password, hostgroup: WRITERS }]),
    );
    const folder = lab.subfolder(`proxysql-${port}`);
    const proxy = Object.assign(new Proxysql(), { set, adminPort, port });
    proxy.options = { folder, adminPort, port, login: ADMIN, users, monitor: dbabot, checkMs };
    await lab.own(proxy).launch();
    return proxy;
  }

  async launch() {
    const isReady = () =>
      Promise.all([this.admin('SELECT 1'), this.connect().then((it) => it.end())]).then(Boolean, () => false);
    this.running = await (IS_REAL ? startReal(this.options, isReady) : StandIn.start(this.options));
  }

  async stop() {
    await this.running?.stop();
    await this.pool?.end().catch(() => {});
    [this.running, this.pool] = [];
  }

  async restart() {
    await this.stop();
    await this.launch();
  }

  /** Returns the last one's rows. */
  async admin(...statements) {
    this.pool ??= mysql.createPool({ host: LOOPBACK, port: this.adminPort, ...ADMIN, connectionLimit: 1 });
    let rows;
    for (const sql of statements) [rows] = await this.pool.query(sql);
    return rows;
  }

  async connect(login = this.set.accounts.app) {
    return (await mysql.createConnection({ host: LOOPBACK, port: this.port, ...login })).on('error', () => {});
  }

  setVariables(values) {
    const settings = Object.entries(values).map(([name, value]) => `SET mysql-${name}='${value}'`);
    return this.admin(...settings, 'LOAD MYSQL VARIABLES TO RUNTIME');
  }

  /** `rows` are `[hostgroup, member, weight]`. It all goes into every copy. */
  async arrange(rows, ...statements) {
    if (!this.running) await this.launch();
    const values = rows.map(([hostgroup, { port }, weight = 1]) => `(${hostgroup}, '${LOOPBACK}', ${port}, ${weight})`);
    const tables = ['servers', 'replication_hostgroups', 'galera_hostgroups', 'hostgroup_attributes'];
    await this.setVariables({
      monitor_writer_is_also_reader: true,
      auto_increment_delay_multiplex: 5,
      connect_timeout_server_max: 60_000,
    });
    await this.admin(
      'DROP TABLE IF EXISTS dbabot_lock',
      ...tables.map((table) => `DELETE FROM mysql_${table}`),
      // The last test's connections to the servers have been killed, and would each fail a transaction.
      'LOAD MYSQL SERVERS TO RUNTIME',
      `INSERT INTO mysql_servers (hostgroup_id, hostname, port, weight) VALUES ${values}`,
      ...statements,
      'LOAD MYSQL SERVERS TO RUNTIME',
      'SAVE MYSQL SERVERS TO DISK',
    );
  }

  /** The first member writes, and all read. */
  beforeReplicas({ monitored = true, members = this.set.members } = {}) {
    const monitoring = `INSERT INTO mysql_replication_hostgroups (writer_hostgroup, reader_hostgroup) VALUES (${WRITERS}, ${READERS})`;
    return this.arrange(
      [[WRITERS, members[0]], ...members.map((member) => [READERS, member])],
      ...(monitored ? [monitoring] : []),
    );
  }

  /** As sites list them: as readers, for the monitor to place. The first weighs most. */
  async beforeGalera(weights = [1000, 100, 100]) {
    await this.arrange(
      this.set.members.map((node, index) => [READERS, node, weights[index]]),
      `INSERT INTO mysql_galera_hostgroups (writer_hostgroup, backup_writer_hostgroup, reader_hostgroup, offline_hostgroup,
         writer_is_also_reader, max_transactions_behind) VALUES (${WRITERS}, ${BACKUPS}, ${READERS}, ${OFFLINE}, 1, 1000)`,
    );
    const arePlaced = async () =>
      (await this.rows()).filter((row) => row.startsWith(`${WRITERS} `)).length === this.set.members.length &&
      (await this.writers()).length === 1;
    await until(() => 'the monitor to pick a writer', arePlaced);
  }

  /** Such as "10 db1 ONLINE", in order. `table` is any copy of mysql_servers. */
  async rows(table = 'runtime_mysql_servers', column = 'status') {
    const rows = await this.admin(`SELECT * FROM ${table} WHERE status <> 'OFFLINE_HARD'`);
    const nameAt = (port) => this.set.members.find((member) => member.port === Number(port))?.name ?? port;
    return rows.map((row) => `${row.hostgroup_id} ${nameAt(row.port)} ${row[column]}`).sort();
  }

  async writers(table) {
    return (await this.rows(table)).flatMap((row) => new RegExp(`^${WRITERS} (.+) ONLINE`).exec(row)?.[1] ?? []);
  }
}

/** What they add to a cluster's config. `through` gives the port at which dbabot reaches one. */
export const configOf = (proxies, through = (proxy) => proxy.adminPort) => ({
  admins: proxies.map((proxy, index) => `${LOOPBACK}:${through(proxy, index)}`),
  ...ADMIN,
  tls: 'off',
  writers: WRITERS,
  readers: READERS,
});
