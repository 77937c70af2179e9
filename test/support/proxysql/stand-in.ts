/** Stands in for ProxySQL 2.7, without TLS, query rules or clustering. Its admin port is SQLite, as the real one's is. */

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'libsql';
import mysql from 'mysql2/promise';
import { byGalera, byReadOnly, placeOf } from './monitors.js';
import { Pool } from './pool.js';
import { failure, listen } from './wire.js';

const SERVER_TABLES = {
  mysql_servers: `hostgroup_id INT NOT NULL DEFAULT 0, hostname TEXT NOT NULL, port INT NOT NULL DEFAULT 3306,
    status TEXT NOT NULL DEFAULT 'ONLINE' CHECK (status IN ('ONLINE', 'SHUNNED', 'OFFLINE_SOFT', 'OFFLINE_HARD')),
    weight INT NOT NULL DEFAULT 1 CHECK (weight BETWEEN 0 AND 10000000), max_connections INT NOT NULL DEFAULT 1000,
    use_ssl INT NOT NULL DEFAULT 0, comment TEXT NOT NULL DEFAULT '', PRIMARY KEY (hostgroup_id, hostname, port)`,
  mysql_replication_hostgroups: `writer_hostgroup INT PRIMARY KEY, reader_hostgroup INT UNIQUE, comment TEXT NOT NULL DEFAULT ''`,
  mysql_galera_hostgroups: `writer_hostgroup INT PRIMARY KEY, backup_writer_hostgroup INT, reader_hostgroup INT,
    offline_hostgroup INT, active INT DEFAULT 1, max_writers INT DEFAULT 1, writer_is_also_reader INT DEFAULT 0,
    max_transactions_behind INT DEFAULT 0, comment TEXT`,
  mysql_hostgroup_attributes: "hostgroup_id INT PRIMARY KEY, comment TEXT NOT NULL DEFAULT ''",
};
const CONFIG_TABLES = {
  ...SERVER_TABLES,
  global_variables: 'variable_name TEXT PRIMARY KEY, variable_value TEXT',
  proxysql_servers: 'hostname TEXT, port INT',
};
const STATS_TABLES = {
  stats_mysql_connection_pool: 'hostgroup INT, srv_host, srv_port INT, status, ConnUsed INT',
  stats_mysql_processlist:
    'SessionID INT, user, cli_host, hostgroup INT, l_srv_port INT, srv_host, command, time_ms INT, status_flags INT',
  stats_mysql_errors: 'hostgroup INT, errno INT, count_star INT',
  stats_mysql_global: 'Variable_Name, Variable_Value INT',
};
const DEFAULTS = {
  'admin-version': '2.7.1-stand-in',
  'admin-read_only': 'false',
  'mysql-connect_timeout_server_max': '10000',
  'mysql-auto_increment_delay_multiplex': '5',
  'mysql-monitor_writer_is_also_reader': 'true',
};

export class StandIn {
  db = new Database(':memory:');
  watched = new Map();

  static async start({ folder, adminPort, port, login, users, monitor, checkMs }) {
    const proxy = Object.assign(new StandIn(), { monitor, isRunning: true });
    const { db } = proxy;
    proxy.pool = new Pool((name) => proxy.setting(name), users);
    db.exec(`ATTACH '${join(folder, 'proxysql.db')}' AS disk; PRAGMA disk.synchronous = OFF`);
    for (const [name, columns] of Object.entries(CONFIG_TABLES))
      for (const table of [name, `runtime_${name}`, `disk.${name}`])
        db.exec(`CREATE TABLE IF NOT EXISTS ${table} (${columns})`);
    for (const [name, columns] of Object.entries(STATS_TABLES)) db.exec(`CREATE TABLE ${name} (${columns})`);
    proxy.fill('global_variables', Object.entries(DEFAULTS));
    proxy.copy(SERVER_TABLES, 'disk.', '');
    for (const what of ['VARIABLES', 'SERVERS']) proxy.answer(`LOAD MYSQL ${what} TO RUNTIME`);
    const passwords = Object.fromEntries(Object.entries(users).map(([user, { password }]) => [user, password]));
    proxy.closers = [
      await listen(adminPort, { [login.user]: login.password }, () => (sql) => proxy.answer(sql)),
      await listen(port, passwords, (user, socket) => proxy.pool.open(user, socket)),
    ];
    proxy.watching = proxy.watch(checkMs);
    return proxy;
  }

  setting(name) {
    return this.db.prepare('SELECT variable_value FROM runtime_global_variables WHERE variable_name = ?').all([name])[0]
      .variable_value;
  }

  copy(tables, from, to) {
    for (const name of Object.keys(tables))
      this.db.exec(`DELETE FROM ${to}${name}; INSERT INTO ${to}${name} SELECT * FROM ${from}${name}`);
  }

  fill(table, rows) {
    this.db.exec(`DELETE FROM ${table}`);
    for (const row of rows) this.db.prepare(`INSERT INTO ${table} VALUES (${row.map(() => '?')})`).run(row);
  }

  rowsOf(table) {
    return this.db.prepare(`SELECT * FROM ${table}`).all();
  }

  route(servers) {
    this.pool.setServers(servers);
    this.fill('runtime_mysql_servers', this.pool.servers.map(Object.values));
  }

  /** The admin commands that are not SQL. They are known only as a whole, so a comment or a second statement breaks them. */
  command(sql) {
    const [, variable, value] = /^SET ([\w-]+) ?= ?'?([^']*)'?$/.exec(sql) ?? [];
    const [, killed] = /^KILL CONNECTION (\d+)$/.exec(sql) ?? [];
    if (variable)
      this.db.prepare('UPDATE global_variables SET variable_value = ? WHERE variable_name = ?').run([value, variable]);
    else if (killed) [...this.pool.sessions].find(({ id }) => id === Number(killed))?.socket.destroy();
    else if (/^LOAD (MYSQL|ADMIN) VARIABLES TO RUNTIME$/.test(sql)) this.copy({ global_variables: '' }, '', 'runtime_');
    else if (sql === 'SAVE MYSQL SERVERS TO DISK') this.copy(SERVER_TABLES, '', 'disk.');
    else if (sql === 'SAVE MYSQL SERVERS FROM RUNTIME') {
      this.copy(SERVER_TABLES, 'runtime_', '');
      this.db.exec("UPDATE mysql_servers SET status = 'ONLINE' WHERE status = 'SHUNNED'");
    } else if (sql === 'LOAD MYSQL SERVERS TO RUNTIME') {
      this.copy(SERVER_TABLES, '', 'runtime_');
      this.route(this.rowsOf('mysql_servers'));
    } else return false;
    return true;
  }

  answer(sql) {
    try {
      if (this.command(sql.replace(/;$/, ''))) return {};
      for (const table of Object.keys(STATS_TABLES)) if (sql.includes(table)) this.fill(table, this.pool.stats[table]);
      const statement = this.db.prepare(sql);
      const columns = statement.columns().map(({ name }) => ({ name }));
      if (columns.length > 0) return { columns, rows: statement.raw().all() };
      if (this.setting('admin-read_only') === 'true') throw new Error('attempt to write a readonly database');
      return { affectedRows: statement.run().changes };
    } catch (error) {
      throw failure(1045, `ProxySQL Admin Error: ${error.message}`);
    }
  }

  async watch(checkMs) {
    for (; this.isRunning; await sleep(checkMs)) {
      const asked = this.pool.servers;
      const places = new Map(asked.map((row) => [placeOf(row), row]));
      const answers = await Promise.all([...places].map(async ([place, row]) => [place, await this.ask(row)]));
      // What was loaded meanwhile waits for the next check.
      if (!this.isRunning || asked !== this.pool.servers) continue;
      const states = new Map(answers.filter(([, state]) => state));
      const alsoReads = this.setting('mysql-monitor_writer_is_also_reader') === 'true';
      let rows = asked;
      for (const group of this.rowsOf('runtime_mysql_replication_hostgroups'))
        rows = byReadOnly(rows, group, states, alsoReads);
      for (const group of this.rowsOf('runtime_mysql_galera_hostgroups'))
        if (group.active) rows = byGalera(rows, group, states);
      if (JSON.stringify(rows) !== JSON.stringify(asked)) this.route(rows);
    }
  }

  async ask({ hostname: host, port }) {
    try {
      const options = { host, port, ...this.monitor, allowPublicKeyRetrieval: true, connectTimeout: 3000 };
      if (!this.watched.has(port))
        this.watched.set(
          port,
          (await mysql.createConnection(options)).on('error', () => {}),
        );
      const show = async (sql) => (await this.watched.get(port).query({ sql, rowsAsArray: true, timeout: 3000 }))[0];
      return Object.fromEntries([
        ...(await show("SHOW GLOBAL STATUS LIKE 'wsrep_local_state'")),
        ...(await show(
          "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('read_only', 'wsrep_reject_queries', 'wsrep_desync')",
        )),
      ]);
    } catch {
      this.watched.get(port)?.destroy();
      this.watched.delete(port);
    }
  }

  async stop() {
    if (!this.isRunning) return;
    this.isRunning = false;
    await Promise.all([...this.closers.map((close) => close()), this.watching]);
    this.pool.stop();
    for (const connection of this.watched.values()) connection.destroy();
    this.db.close();
  }
}
