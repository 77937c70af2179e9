import type { Document, MongoClient, MongoClientOptions } from 'mongodb';
import { formatAddress } from '../address.js';
import { memberOf, presenting, type Statement } from '../cluster.js';
import { ConnectionLost, messageOf, NotRunning, TlsFailure, withoutValues } from '../errors.js';
import { within } from '../timeout.js';
import type { MongoCluster } from './cluster.js';

/** What planners and reports get: a connection to one member that cannot be asked to change anything. */
export interface MongoReader {
  readonly member: string;
  read<Answer>(database: string, command: Document): Promise<Answer>;
  /** For a command that answers with a cursor. */
  readAll<Row>(database: string, command: Document, most?: number): Promise<Row[]>;
  /** The first batch of a `find`, each document as the bytes that the server holds. */
  readRaw(database: string, command: Document): Promise<Uint8Array[]>;
}

/** What actions get. Every change is logged for the audit trail. */
export interface MongoChanger extends MongoReader {
  change(database: string, command: Document, timeoutMs?: number): Promise<Document>;
}

/** The server answered, with an error. */
export class CommandError extends Error {
  constructor(
    message: string,
    readonly code?: number,
  ) {
    super(message);
  }
}

export const CODE = {
  userNotFound: 11,
  unauthorized: 13,
  authenticationFailed: 18,
  namespaceNotFound: 26,
  indexNotFound: 27,
  roleNotFound: 31,
  maxTimeExpired: 50,
  commandNotFound: 59,
  notSecondary: 95,
  operationFailed: 96,
  conflictingOperation: 117,
  snapshotTooOld: 239,
  snapshotUnavailable: 246,
  exceededTimeLimit: 262,
  notPrimary: 10107,
  interrupted: 11601,
  stateChanged: 11602,
} as const;

export const hasCode = (error: unknown, ...codes: number[]): boolean =>
  error instanceof CommandError && error.code !== undefined && codes.includes(error.code);

const CONNECT_TIMEOUT_MS = 3000;
const COMMAND_TIMEOUT_MS = 10_000;
/** Shutdown in progress, interrupted at shutdown. */
const DISCONNECT_CODES = [91, 11600];

/** Those of a reader's commands that answer with a cursor. */
export const CURSOR_COMMANDS = ['find', 'aggregate', 'listCollections', 'listIndexes'];

const READING = [
  ...CURSOR_COMMANDS,
  ...['count', 'distinct', 'explain', 'collStats', 'dbStats', 'listDatabases', 'currentOp', 'top', 'serverStatus'],
  ...['hello', 'isMaster', 'buildInfo', 'hostInfo', 'connectionStatus', 'getParameter', 'getShardMap', 'getLog'],
  ...['replSetGetStatus', 'replSetGetConfig', 'usersInfo', 'rolesInfo'],
];

function requireReading(command: Document): void {
  const [name = ''] = Object.keys(command);
  const writes = Array.isArray(command.pipeline) && command.pipeline.some((stage) => stage?.$out ?? stage?.$merge);
  if (writes || !READING.includes(name))
    throw new Error(
      `This connection is for reading, so it does not send ${name}${writes ? ' with $out or $merge' : ''}.`,
    );
}

/** Dates, ObjectIds and the like, from their Extended JSON. */
export const parseCommandText = async (json: string): Promise<Document> => (await driver()).BSON.EJSON.parse(json);

export interface Oversight {
  /** Awaited just before each change. It throws if the change must not be sent. */
  permit(member: string): Promise<void>;
  log(statement: Statement): void;
}

/** Loaded on first use, since the bot and many workers never need it. */
export const driver = (): Promise<typeof import('mongodb')> => import('mongodb');

/** Always to one member directly: the driver must never choose another for us. It reconnects by itself. */
class Connection implements MongoChanger {
  private readonly client: Promise<MongoClient>;
  private readonly address: string;

  constructor(
    cluster: MongoCluster,
    readonly member: string,
    private readonly oversight?: Oversight,
    private readonly patienceMs = COMMAND_TIMEOUT_MS,
  ) {
    this.address = formatAddress(memberOf(cluster, member).address);
    const options: MongoClientOptions = {
      appName: 'dbabot',
      directConnection: true,
      ...loginOptions(cluster),
      connectTimeoutMS: CONNECT_TIMEOUT_MS,
      serverSelectionTimeoutMS: CONNECT_TIMEOUT_MS,
      minHeartbeatFrequencyMS: 50,
      retryReads: false,
      retryWrites: false,
      ...transportOptions(cluster),
    };
    this.client = driver().then(({ MongoClient }) => new MongoClient(`mongodb://${this.address}`, options));
  }

  async read<Answer>(database: string, command: Document): Promise<Answer> {
    requireReading(command);
    return this.send((client) => client.db(database).command(command) as Promise<Answer>);
  }

  async readAll<Row>(database: string, command: Document, most = Number.POSITIVE_INFINITY): Promise<Row[]> {
    requireReading(command);
    return this.send(async (client) => {
      const rows: Row[] = [];
      for await (const row of client
        .db(database)
        .runCursorCommand({ ...('aggregate' in command && { aggregate: 1, cursor: {} }), ...command }))
        if (rows.push(row as Row) >= most) break;
      return rows;
    });
  }

  async readRaw(database: string, command: Document): Promise<Uint8Array[]> {
    requireReading(command);
    const options = { fieldsAsRaw: { firstBatch: true } };
    const { cursor } = await this.send((client) =>
      client.db(database).command({ ...command, singleBatch: true }, options),
    );
    return cursor.firstBatch;
  }

  async change(database: string, command: Document, timeoutMs?: number): Promise<Document> {
    if (!this.oversight) throw new Error(`This connection to ${this.member} is for reading.`);
    await this.oversight.permit(this.member);
    const sql = `${database}: ${JSON.stringify(command)}`;
    const statement: Statement = { member: this.member, sql, at: new Date().toISOString() };
    this.oversight.log(statement);
    return this.send((client) => client.db(database).command(command), timeoutMs).catch((error: unknown) => {
      statement.error = withoutValues(messageOf(error));
      throw error;
    });
  }

  close(): void {
    this.client.then((client) => client.close()).catch(() => undefined);
  }

  private async send<Answer>(
    work: (client: MongoClient) => Promise<Answer>,
    timeoutMs = this.patienceMs,
  ): Promise<Answer> {
    const [{ MongoServerError }, client] = await Promise.all([driver(), this.client]);
    try {
      // A client whose first connection has failed stays closed unless it is told to connect.
      return await within(timeoutMs, client.connect().then(work));
    } catch (error) {
      if (!(error instanceof MongoServerError) || DISCONNECT_CODES.includes(Number(error.code))) {
        const message = `Cannot reach ${this.member} at ${this.address}: ${messageOf(error)}`;
        const codes = systemCodesOf(error);
        if (codes.some((code) => TLS_CODE.test(code))) throw new TlsFailure(message);
        throw codes.includes('ECONNREFUSED') ? new NotRunning(message) : new ConnectionLost(message);
      }
      const code = typeof error.code === 'number' ? error.code : undefined;
      throw new CommandError(`${this.member} answered: ${error.message}${code ? ` (error ${code})` : ''}`, code);
    }
  }
}

/** Node.js has a code for each way in which a certificate or a handshake can be wrong. */
const TLS_CODE = /CERT|^ERR_(TLS|SSL)_|^UNABLE_TO_/;

const systemCodesOf = (error: unknown): string[] =>
  error instanceof Error ? [String((error as NodeJS.ErrnoException).code), ...systemCodesOf(error.cause)] : [];

const loginOptions = ({ user, password, authSource, byCertificate }: MongoCluster): MongoClientOptions =>
  byCertificate
    ? { authMechanism: 'MONGODB-X509', authSource: '$external' }
    : { auth: { username: user, password: password.reveal() }, authSource };

function transportOptions({ tls, ca, client }: MongoCluster): MongoClientOptions {
  if (tls === 'off') return {};
  return { tls: true, ...(tls === 'verify' ? { ca } : { tlsInsecure: true }), ...presenting(client) };
}

/** Connections to a cluster's members, opened on first use and closed together. Without oversight they only read. */
export class MongoConnections<Kind extends MongoReader = MongoReader> {
  private readonly open = new Map<string, Connection>();

  private constructor(
    readonly cluster: MongoCluster,
    private readonly oversight?: Oversight,
    private readonly patienceMs?: number,
  ) {}

  static read<Result>(
    cluster: MongoCluster,
    work: (readers: MongoConnections) => Promise<Result>,
    { patienceMs }: { patienceMs?: number } = {},
  ): Promise<Result> {
    return new MongoConnections(cluster, undefined, patienceMs).use(work);
  }

  static change<Result>(
    cluster: MongoCluster,
    oversight: Oversight,
    work: (changers: MongoConnections<MongoChanger>) => Promise<Result>,
  ): Promise<Result> {
    return new MongoConnections<MongoChanger>(cluster, oversight).use(work);
  }

  of(member: string): Kind {
    const connection = this.open.get(member) ?? new Connection(this.cluster, member, this.oversight, this.patienceMs);
    this.open.set(member, connection);
    return connection as MongoReader as Kind;
  }

  private async use<Result>(work: (connections: this) => Promise<Result>): Promise<Result> {
    try {
      return await work(this);
    } finally {
      for (const connection of this.open.values()) connection.close();
    }
  }
}
