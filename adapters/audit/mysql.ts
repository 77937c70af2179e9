import { setTimeout as sleep } from 'node:timers/promises';
import { Kysely, MysqlDialect, type MysqlPool, type MysqlPoolConnection } from 'kysely';
import { createPool, type Pool, type PoolConnection } from 'mysql2';
import { type Address, formatAddress } from '../address.js';
import type { Account } from '../cluster.js';
import { ConnectionLost, messageOf } from '../errors.js';
import { NO_READ_LIMITS } from '../mysql/limits.js';
import { isDisconnection, openSocket, type Transport, transportOptions } from '../mysql/transport.js';
import { type AuditDatabase, applyMigrations, type Backend, PATIENCE_MS } from './backend.js';
import { ensureMysqlIndexes, mysqlMigrations } from './migrations.js';

export interface AuditServer extends Account, Transport {
  address: Address;
  database: string;
}

const DUPLICATE_KEY = 1062;
const CONNECTIONS = 8;
/** These may take minutes on a long trail. */
const MIGRATING = /^\s*(create|alter|select get_lock)/i;

/**
 * A database that processes on any number of hosts may share. Writers hold no lock, which one that hangs would keep.
 * Two that build on the same head pick the same `seq`, and the one that the primary key turns away tries again.
 */
export function mysqlBackend(server: AuditServer): Backend {
  const pool = createPool({
    ...server.address,
    stream: () => openSocket(server.address),
    user: server.user,
    password: server.password.reveal(),
    database: server.database,
    charset: 'UTF8MB4_BIN',
    connectionLimit: CONNECTIONS,
    connectTimeout: PATIENCE_MS,
    connectAttributes: { program_name: 'dbabot' },
    flags: ['-LOCAL_FILES'],
    ...transportOptions(server),
  });
  // Text that the server cut short would no longer match its hash.
  pool.on('connection', (connection) => {
    connection.query(`SET SESSION sql_mode = 'STRICT_ALL_TABLES', autocommit = 1, ${NO_READ_LIMITS}`, (error) => {
      if (error) connection.destroy();
    });
  });
  const db: AuditDatabase = new Kysely({ dialect: new MysqlDialect({ pool: impatient(pool) }) });
  return {
    place: `${formatAddress(server.address)}/${server.database}`,
    db,
    migrate: () => applyMigrations(db, mysqlMigrations).then(() => ensureMysqlIndexes(db)),
    read: (query) => query(),
    async extend(work, deadline) {
      for (;;) {
        if (Date.now() > deadline) throw new ConnectionLost('the audit database is too slow');
        try {
          return await work();
        } catch (error) {
          if ((error as { errno?: number }).errno !== DUPLICATE_KEY) throw error;
          await sleep(Math.random() * 5);
        }
      }
    },
  };
}

/** A server that hangs must fail like one that is down, and not hold up a step that has to run either way. */
function impatient(pool: Pool): MysqlPool {
  const limited = (connection: PoolConnection): MysqlPoolConnection =>
    ({
      release: () => connection.release(),
      query(sql: string, values: unknown[], done: (error: unknown, result?: unknown) => void) {
        const timeout = MIGRATING.test(sql) ? undefined : PATIENCE_MS;
        connection.query({ sql, timeout }, values, (error, result) => {
          // After a failover of the audit database, an open connection may lead to a member that is read-only now.
          if (error && error.errno !== DUPLICATE_KEY) connection.destroy();
          done(error && translate(error), result);
        });
      },
    }) as MysqlPoolConnection;
  return {
    end: (done) => pool.end(() => done(undefined)),
    getConnection(done) {
      pool.getConnection((error, connection) => done(error && translate(error), connection && limited(connection)));
    },
  };
}

/** The driver's errors carry the whole statement. */
const translate = (error: { errno?: number }): Error =>
  isDisconnection(error)
    ? new ConnectionLost(`the audit database does not answer (${messageOf(error)})`)
    : Object.assign(new Error(messageOf(error)), { errno: error.errno });
