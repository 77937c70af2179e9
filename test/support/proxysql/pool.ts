/** What the stand-in does with clients' queries: it routes, multiplexes, pins and holds them. */

import { setTimeout as sleep } from 'node:timers/promises';
import mysql from 'mysql2/promise';
import { failure } from './wire.js';

const IN_TRANSACTION = 1;
/** Each lasts for the rest of the session. */
const PINS = [
  [/(?<!['\w])@/, 0x84],
  [/CREATE TEMPORARY/i, 0x20],
  [/GET_LOCK/i, 0x40],
  [/SQL_CALC_FOUND_ROWS/i, 0x200],
  [/^PREPARE/i, 0x8],
  [/^SET SESSION/i, 0x80],
];

export const keyOf = ({ hostgroup_id, hostname, port }) => `${hostgroup_id} ${hostname}:${port}`;

export class Pool {
  /** The runtime's mysql_servers. */
  servers = [];
  sessions = new Set();
  free = [];
  errors = [];
  timeouts = 0;
  lastId = 0;

  constructor(setting, users) {
    Object.assign(this, { setting, users });
  }

  /** A server that goes loses its connections, and a running query that is not pinned is sent again. */
  setServers(servers) {
    this.servers = servers.filter(({ status }) => status !== 'OFFLINE_HARD');
    const isGone = ({ server }) => !this.servers.some((row) => keyOf(row) === keyOf(server));
    for (const { backend } of this.sessions) if (backend && isGone(backend)) backend.drop();
    for (const backend of this.free.filter(isGone)) backend.drop();
  }

  open(user, socket) {
    const session = { id: ++this.lastId, user, socket, flags: 0, delay: 0, since: Date.now() };
    this.sessions.add(session);
    socket.on('close', () => {
      this.sessions.delete(session);
      session.backend?.drop();
    });
    return (sql) => this.query(session, sql);
  }

  async query(session, sql) {
    Object.assign(session, { running: true, since: Date.now() });
    const hostgroup = Number(/hostgroup=(\d+)/.exec(sql)?.[1] ?? this.users[session.user].hostgroup);
    const wasPinned = session.backend !== undefined;
    if (!wasPinned) await this.attach(session, hostgroup);
    const { backend } = session;
    try {
      const result = await backend.send(sql);
      for (const [pattern, flags] of PINS) if (pattern.test(sql)) session.flags |= flags;
      if (!result.columns) session.inTransaction = Boolean(result.serverStatus & IN_TRANSACTION);
      const delay = Number(this.setting('mysql-auto_increment_delay_multiplex'));
      session.delay = result.insertId > 0 ? delay : session.delay - 1;
      return result;
    } catch (error) {
      if (error.sqlMessage) {
        this.errors.push([hostgroup, error.errno]);
        throw failure(error.errno, error.sqlMessage);
      }
      backend.drop();
      if (wasPinned || session.socket.destroyed) throw new Error('The session is lost.');
      session.backend = undefined;
      return await this.query(session, sql);
    } finally {
      Object.assign(session, { running: false, since: Date.now() });
      if (session.backend === backend && !(session.flags || session.inTransaction || session.delay > 0)) {
        if (!backend.isDropped) this.free.push(backend);
        session.backend = undefined;
      }
    }
  }

  /** This is the hold. */
  async attach(session, hostgroup) {
    const limit = Number(this.setting('mysql-connect_timeout_server_max'));
    for (const end = Date.now() + limit; Date.now() < end && !session.socket.destroyed; await sleep(2)) {
      const fit = this.servers.filter(
        (row) => row.hostgroup_id === hostgroup && row.status === 'ONLINE' && row.weight > 0,
      );
      const server = fit[Math.floor(Math.random() * fit.length)];
      if (!server) continue;
      const at = this.free.findIndex((each) => keyOf(each.server) === keyOf(server) && each.user === session.user);
      session.backend = at >= 0 ? this.free.splice(at, 1)[0] : this.connect(server, session.user);
      if (await session.backend.opened) return;
      session.backend = undefined;
    }
    this.timeouts += 1;
    throw failure(9001, `Max connect timeout reached while reaching hostgroup ${hostgroup} after ${limit}ms`);
  }

  connect(server, user) {
    const [lost, { password }] = [new AbortController(), this.users[user]];
    const opening = mysql.createConnection({
      host: server.hostname,
      port: server.port,
      user,
      password,
      allowPublicKeyRetrieval: true,
    });
    const backend = {
      server,
      user,
      opened: opening.then(
        (connection) => {
          backend.localPort = connection.connection.stream.localPort;
          return connection.on('error', () => backend.drop());
        },
        () => undefined,
      ),
      drop: () => {
        backend.isDropped = true;
        this.free = this.free.filter((other) => other !== backend);
        backend.opened.then((connection) => connection?.destroy());
        lost.abort();
      },
      send: (sql) =>
        new Promise((resolve, reject) => {
          if (backend.isDropped) return reject(new Error('Dropped.'));
          lost.signal.onabort = reject;
          backend.opened
            .then((connection) =>
              connection.query({ sql, rowsAsArray: true, typeCast: (field) => field.string('utf8') }),
            )
            .then(([rows, columns]) => resolve(columns ? { columns, rows } : rows), reject);
        }),
    };
    return backend;
  }

  /** The rows of the stats tables, by table. */
  get stats() {
    const attached = [...this.sessions].filter(({ backend }) => backend);
    const usedOn = (row) => attached.filter(({ backend }) => keyOf(backend.server) === keyOf(row)).length;
    return {
      stats_mysql_connection_pool: this.servers.map((row) => [
        row.hostgroup_id,
        row.hostname,
        row.port,
        row.status,
        usedOn(row),
      ]),
      stats_mysql_processlist: attached.map(
        ({ id, user, backend: { server, localPort = 0 }, running, since, flags }) => [
          ...[id, user, '127.0.0.1', server.hostgroup_id, localPort, server.hostname],
          ...[running ? 'Query' : 'Sleep', Date.now() - since, flags],
        ],
      ),
      stats_mysql_errors: this.errors.map((error) => [...error, 1]),
      stats_mysql_global: [['max_connect_timeouts', this.timeouts]],
    };
  }

  stop() {
    this.setServers([]);
  }
}
