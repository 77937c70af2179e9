import { connect, type Socket } from 'node:net';
import { Readable } from 'node:stream';
import mysql from 'mysql2/promise';
import type { Address } from '../address.js';
import { formatAddress } from '../address.js';
import type { Statement } from '../cluster.js';
import { type Account, memberOf } from '../cluster.js';
import { ConnectionLost, messageOf, TlsFailure, withoutValues } from '../errors.js';
import { MASK, Secret } from '../secret.js';
import { within } from '../timeout.js';
import type { MysqlCluster } from './cluster.js';
import { NO_MARIADB_READ_LIMITS, NO_READ_LIMITS } from './limits.js';
import { streamRows } from './row-stream.js';
import {
  type DriverError,
  isDisconnection,
  isTlsFailure,
  openSocket,
  type Transport,
  transportOptions,
} from './transport.js';

export type Value = string | number | Secret | string[] | { toSqlString(): string };

/** A qualified name as a value. Unlike the driver's `??`, it keeps a dot inside a name part of that name. */
export const identifier = (...parts: string[]): Value => mysql.raw(quoted(...parts));

/** For a statement that is sent without values, since a name can hold a question mark. */
export const quoted = (...parts: string[]): string => parts.map((part) => mysql.escapeId(part, true)).join('.');

export const quotedText = (text: string): string => mysql.escape(text);

/** As the server sent it. */
export type RawRow = (Buffer | null)[];

/** What planners and reports get: a connection that cannot be asked to change anything. */
export interface Reader {
  readonly member: string;
  readonly isMariadb?: boolean;
  query<Row>(sql: string, values?: Value[], timeoutMs?: number): Promise<Row[]>;
}

/** What actions get, and only together with the member's lock. Every change is logged for the audit trail. */
export interface Changer extends Reader {
  change(sql: string, values?: Value[], timeoutMs?: number): Promise<void>;
}

export interface Effect {
  rows: number;
  warnings: number;
}

/** The server answered, with an error. */
export class ServerError extends Error {
  constructor(
    message: string,
    readonly errno: number,
  ) {
    super(message);
  }
}

export const ERRNO = {
  rowNotFound: 1032,
  tooManyConnections: 1040,
  accessDenied: 1045,
  /** Also what 8.4 may answer to a user that it does not know, for whom it picks a plugin at random. */
  loginPluginNotLoaded: 1524,
  noSuchDatabase: 1049,
  noSuchColumn: 1054,
  duplicateKey: 1062,
  parse: 1064,
  noSuchConnection: 1094,
  mayNotKill: 1095,
  tableAccessDenied: 1142,
  noSuchTable: 1146,
  unknownVariable: 1193,
  lockWaitTimeout: 1205,
  deadlock: 1213,
  privilegeNeeded: 1227,
  interrupted: 1317,
  timedOut: 3024,
  secureTransportRequired: 3159,
  backupLockHeld: 3857,
} as const;

export const hasErrno = (error: unknown, ...errnos: number[]): boolean =>
  error instanceof ServerError && errnos.includes(error.errno);

const CONNECT_TIMEOUT_MS = 3000;
const STATEMENT_TIMEOUT_MS = 10_000;

const DRIVER_OPTIONS = {
  // A stack for each statement is costly, and the driver's errors are replaced anyway.
  trace: false,
  connectTimeout: CONNECT_TIMEOUT_MS,
  connectAttributes: { program_name: 'dbabot' },
  supportBigNumbers: true,
  dateStrings: true,
};
/** A read-only session still takes SET GLOBAL, KILL, STOP REPLICA and the like, so a reader sends only these. */
const READING =
  /^[\s(]*(SELECT|WITH|TABLE|SHOW|EXPLAIN|XA RECOVER|USE)\b|^SET SESSION (?!transaction_read_only)\w+ = (\d+|DEFAULT|'\+00:00')$/i;

export type Bound = string | number | null;

export const NO_TIMEOUT = Number.POSITIVE_INFINITY;

interface Opening {
  account?: Account;
  log?: (statement: Statement) => void;
  loadsData?: boolean;
  readsOnly?: boolean;
  /** How long a statement waits for its answer, unless it says otherwise. */
  patienceMs?: number;
}

export class Connection implements Changer {
  isMariadb = false;
  private closed = false;
  private readsOnly = false;
  private patienceMs = STATEMENT_TIMEOUT_MS;

  private constructor(
    readonly member: string,
    private readonly driver: mysql.Connection,
    private readonly socket: Socket,
    private readonly log: (statement: Statement) => void,
  ) {
    driver.on('error', () => this.destroy());
  }

  static async open(cluster: MysqlCluster, name: string, options: Opening = {}): Promise<Connection> {
    const { address, adminPort } = memberOf(cluster, name);
    try {
      return await Connection.openAt(address, cluster, name, options);
    } catch (error) {
      if (!adminPort || !hasErrno(error, ERRNO.tooManyConnections)) throw error;
      // The server has answered, so whatever fails here must not pass for its silence.
      return Connection.openAt({ ...address, port: adminPort }, cluster, name, options).catch((second: unknown) => {
        throw new ServerError(`${messageOf(error)}. On its adminPort: ${messageOf(second)}`, ERRNO.tooManyConnections);
      });
    }
  }

  private static async openAt(
    address: Address,
    cluster: MysqlCluster,
    name: string,
    options: Opening,
  ): Promise<Connection> {
    const connection = await Connection.logIn(address, { ...cluster, ...options.account }, name, options);
    // Values are escaped with backslashes, and reads must not hold a transaction open, whatever the server's defaults.
    const setUp = (limits: string, readOnly: string): Promise<unknown> =>
      connection.query(
        `SET SESSION sql_mode = '', autocommit = 1, ${limits}${options.readsOnly ? `, ${readOnly} = 1` : ''}`,
      );
    try {
      await setUp(NO_READ_LIMITS, 'transaction_read_only').catch((error: unknown) => {
        if (!hasErrno(error, ERRNO.unknownVariable)) throw error;
        connection.isMariadb = true;
        return setUp(NO_MARIADB_READ_LIMITS, 'tx_read_only');
      });
    } catch (error) {
      connection.destroy();
      if (error instanceof ServerError) throw error;
      throw new ConnectionLost(`Cannot reach ${name} at ${formatAddress(address)}: ${messageOf(error)}`);
    }
    connection.readsOnly = options.readsOnly ?? false;
    return connection;
  }

  /** To anything that speaks MySQL's protocol. It sets nothing on the session. */
  static async logIn(
    address: Address,
    login: Account & Transport,
    name: string,
    options: Opening = {},
  ): Promise<Connection> {
    const socket = openSocket(address);
    try {
      const driver = await mysql.createConnection({
        ...address,
        stream: socket,
        user: login.user,
        password: login.password.reveal(),
        ...DRIVER_OPTIONS,
        flags: options.loadsData ? [] : ['-LOCAL_FILES'],
        ...transportOptions(login),
      });
      const connection = new Connection(name, driver, socket, options.log ?? (() => undefined));
      connection.patienceMs = options.patienceMs ?? STATEMENT_TIMEOUT_MS;
      return connection;
    } catch (error) {
      socket.destroy();
      const { errno = 0, sqlMessage } = error as DriverError;
      if (!isDisconnection(error as DriverError))
        throw new ServerError(`${name} refused the login: ${sqlMessage}`, errno);
      const Failure = isTlsFailure(error as DriverError) ? TlsFailure : ConnectionLost;
      throw new Failure(`Cannot reach ${name} at ${formatAddress(address)}: ${messageOf(error)}`);
    }
  }

  /** To a scratch server, whose socket only the worker's user can reach. */
  static async local(name: string, socketPath: string): Promise<Connection> {
    const socket = connect(socketPath);
    try {
      const driver = await mysql.createConnection({ stream: socket, socketPath, user: 'root', ...DRIVER_OPTIONS });
      const connection = new Connection(name, driver, socket, () => undefined);
      await connection.query("SET SESSION sql_mode = ''");
      return connection;
    } catch (error) {
      socket.destroy();
      throw error;
    }
  }

  get id(): number {
    return this.driver.threadId;
  }

  get isOpen(): boolean {
    return !this.closed;
  }

  query<Row>(sql: string, values: Value[] = [], timeoutMs: number = this.patienceMs): Promise<Row[]> {
    return this.send<Row[]>(sql, values, timeoutMs);
  }

  /** For rows, which are too many for the audit trail. Whatever file LOAD DATA LOCAL asks for, it gets `file`. */
  async write(sql: string, values: Value[], file?: Buffer): Promise<Effect> {
    const { affectedRows, warningStatus } = await this.send<mysql.ResultSetHeader>(sql, values, NO_TIMEOUT, file);
    return { rows: affectedRows, warnings: warningStatus };
  }

  /** For a team's own statement. The server binds its values, so no text of theirs is ever read as SQL. */
  execute<Answer>(sql: string, values: Bound[], timeoutMs: number): Promise<Answer> {
    // Some statements cannot be prepared. A number would go as a DOUBLE, which LIMIT refuses.
    const sending = (): Promise<[unknown, unknown]> =>
      values.length > 0
        ? this.driver.execute(
            sql,
            values.map((value) => value?.toString() ?? null),
          )
        : this.driver.query(sql);
    return this.answerTo(sql, [], timeoutMs, sending);
  }

  /** A result of any size, a batch at a time. Whoever stops before its end loses the connection. */
  async *rows(sql: string): AsyncGenerator<RawRow[]> {
    if (this.closed) throw new ConnectionLost(`The connection to ${this.member} is closed.`);
    const batches = streamRows(this.driver, this.socket, sql);
    try {
      yield* batches;
    } catch (error) {
      throw this.translate(error, []);
    } finally {
      if (!batches.readableEnded) this.destroy();
    }
  }

  private send<Answer>(sql: string, values: Value[], timeoutMs: number, file?: Buffer): Promise<Answer> {
    const infileStreamFactory = file && ((): Readable => Readable.from(slices(file)));
    return this.answerTo(sql, values, timeoutMs, () =>
      this.driver.query({ sql: render(sql, values, (secret) => secret.reveal()), infileStreamFactory }),
    );
  }

  private async answerTo<Answer>(
    sql: string,
    values: Value[],
    timeoutMs: number,
    sending: () => Promise<[unknown, unknown]>,
  ): Promise<Answer> {
    if (this.closed) throw new ConnectionLost(`The connection to ${this.member} is closed.`);
    if (this.readsOnly && !READING.test(sql))
      throw new Error(`This connection to ${this.member} is for reading, so it does not send ${/\w+/.exec(sql)}.`);
    try {
      const [answer] = await within(timeoutMs, sending());
      return answer as Answer;
    } catch (error) {
      throw this.translate(error, values);
    }
  }

  async change(sql: string, values: Value[] = [], timeoutMs?: number): Promise<void> {
    const masked = render(sql, values, () => MASK);
    const statement: Statement = { member: this.member, sql: masked, at: new Date().toISOString() };
    this.log(statement);
    try {
      await this.query(sql, values, timeoutMs);
    } catch (error) {
      statement.error = withoutValues(messageOf(error));
      throw error;
    }
  }

  /** Says goodbye, so that the server does not count an aborted client, but never waits for a stalled one. */
  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.driver.end().catch(() => undefined);
    setTimeout(() => this.socket.destroy(), 1000).unref();
  }

  destroy(): void {
    this.closed = true;
    this.socket.destroy();
  }

  /** The driver's errors carry the whole statement, so none of them is passed on, not even as a cause. */
  private translate(error: unknown, values: Value[]): Error {
    const { errno = 0, sqlMessage = '' } = error as DriverError;
    if (isDisconnection(error as DriverError)) {
      this.destroy();
      return new ConnectionLost(`Lost the connection to ${this.member}: ${messageOf(error)}`);
    }
    const secrets = values.filter((value) => value instanceof Secret).filter((secret) => secret.reveal() !== '');
    // A syntax error quotes a cut-off piece of the statement, in which masking could miss part of a password.
    const text =
      errno === ERRNO.parse && secrets.length > 0
        ? 'Syntax error in a statement that holds a password'
        : secrets.reduce((message, secret) => message.replaceAll(secret.reveal(), MASK), sqlMessage);
    return new ServerError(`${this.member} answered: ${text} (error ${errno})`, errno);
  }
}

/** Each becomes a packet, and has to be within any server's max_allowed_packet. */
function* slices(file: Buffer, size = 256 * 1024): Generator<Buffer> {
  for (let start = 0; start < file.length; start += size) yield file.subarray(start, start + size);
}

function render(sql: string, values: Value[], show: (secret: Secret) => string): string {
  return mysql.format(
    sql,
    values.map((value) => (value instanceof Secret ? show(value) : value)),
  );
}

export async function queryOne<Row>(reader: Reader, sql: string, values?: Value[], timeoutMs?: number): Promise<Row> {
  const [row] = await reader.query<Row>(sql, values, timeoutMs);
  if (!row) throw new Error(`${reader.member} returned no row for: ${sql}`);
  return row;
}

/** MariaDB has none, so there it is the server's host and port. */
export async function readUuid(reader: Reader): Promise<string> {
  const identity = reader.isMariadb ? "CONCAT(@@hostname, ':', @@port)" : '@@server_uuid';
  return (await queryOne<{ uuid: string }>(reader, `SELECT ${identity} AS uuid`)).uuid;
}

/** Read-only connections to a cluster's members, opened on first use and closed together. */
export class Readers {
  private readonly connections = new Map<string, Promise<Connection>>();

  private constructor(
    readonly cluster: MysqlCluster,
    private readonly patienceMs?: number,
  ) {}

  static async use<Result>(
    cluster: MysqlCluster,
    work: (readers: Readers) => Promise<Result>,
    { patienceMs }: Pick<Opening, 'patienceMs'> = {},
  ): Promise<Result> {
    const readers = new Readers(cluster, patienceMs);
    try {
      return await work(readers);
    } finally {
      for (const opening of readers.connections.values()) {
        opening.then((connection) => connection.close()).catch(() => undefined);
      }
    }
  }

  /** The name and the UUID of each member that has been reached, and still answers. */
  async identify(): Promise<[string, string][]> {
    const asked = await Promise.allSettled(
      [...this.connections].map(
        async ([name, opening]): Promise<[string, string]> => [name, await readUuid(await opening)],
      ),
    );
    return asked.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []));
  }

  /** A connection that was lost, or could not be made, is tried again at the next use. */
  of(member: string): Promise<Reader> {
    const open = (): Promise<Connection> =>
      Connection.open(this.cluster, member, { readsOnly: true, patienceMs: this.patienceMs });
    const earlier = this.connections.get(member);
    const opening = earlier?.then((connection) => (connection.isOpen ? connection : open()), open) ?? open();
    this.connections.set(member, opening);
    return opening;
  }
}
