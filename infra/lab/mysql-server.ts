import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { cp, mkdir, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { $ } from 'zx/core';
import { digest } from '../../adapters/signer.js';
import { cacheFolder, locate } from '../servers/install.js';
import { freePort, LOOPBACK, Supervised } from '../servers/supervised.js';
import type { Lab } from './lab.js';
import { type MysqlSeries, mysqld } from './programs.js';

export interface Login {
  user: string;
  password?: string;
}

/** mysqld refuses to run as root unless told to. */
const AS_ROOT = process.getuid?.() === 0 ? ['user=root'] : [];
const SMALL_REDO = 'loose-innodb-redo-log-capacity=32M';

const templates = new Map<MysqlSeries, Promise<string>>();

/** Initialising takes seconds and copying does not, so it is done once for each program, and kept in the cache. */
async function initialise(series: MysqlSeries): Promise<string> {
  const program = await locate(mysqld(series));
  const folder = join(cacheFolder(), `blank-mysql-${digest([program, (await stat(program)).mtimeMs]).slice(0, 12)}`);
  if (existsSync(folder)) return folder;
  const draft = `${folder}.${randomUUID()}`;
  await mkdir(cacheFolder(), { recursive: true });
  const options = ['no-defaults', 'initialize-insecure', `datadir=${draft}`, SMALL_REDO, ...AS_ROOT];
  await $({ quiet: true })`${program} ${options.map((option) => `--${option}`)}`;
  // Each copy then makes a UUID of its own.
  await rm(join(draft, 'auto.cnf'));
  // Another lab may have been quicker.
  await rename(draft, folder).catch(() => rm(draft, { recursive: true }));
  return folder;
}

function templateFor(series: MysqlSeries): Promise<string> {
  const template = templates.get(series) ?? initialise(series);
  templates.set(series, template);
  return template;
}

/** One real mysqld on loopback. Its root account has no password. */
export class MysqlServer {
  process!: Supervised;
  /** As it was last launched. */
  unsupervised = false;
  private root?: mysql.Pool;

  private constructor(
    readonly name: string,
    readonly series: MysqlSeries,
    readonly folder: string,
    readonly port: number,
  ) {}

  static async start(lab: Lab, name: string, series: MysqlSeries, options: string[] = []): Promise<MysqlServer> {
    const port = await freePort();
    const server = new MysqlServer(name, series, lab.subfolder(`${name}-${port}`), port);
    await cp(await templateFor(series), join(server.folder, 'data'), { recursive: true });
    const settings = [
      '[mysqld]',
      `datadir=${join(server.folder, 'data')}`,
      // A socket's path is limited to about 100 characters, and this one is relative to the data folder.
      'socket=mysql.sock',
      `tmpdir=${server.folder}`,
      `bind-address=${LOOPBACK}`,
      `port=${port}`,
      `server-id=${port}`,
      'loose-mysqlx=OFF',
      'gtid-mode=ON',
      'enforce-gtid-consistency=ON',
      'relay-log=relay',
      'innodb-buffer-pool-size=128M',
      'innodb-use-native-aio=OFF',
      // These lessen the memory that a start has to touch.
      'performance-schema-digests-size=200',
      'performance-schema-error-size=0',
      'performance-schema-events-statements-history-long-size=0',
      'performance-schema-events-transactions-history-long-size=0',
      'innodb-log-buffer-size=4M',
      // Its threads spin while they wait, which starves a machine with several servers and few cores.
      'innodb-log-writer-threads=OFF',
      'plugin-load-add=semisync_source.so',
      'plugin-load-add=semisync_replica.so',
      SMALL_REDO,
      ...AS_ROOT,
      ...options,
    ];
    await writeFile(join(server.folder, 'my.cnf'), `${settings.join('\n')}\n`);
    await lab.own(server).launch();
    return server;
  }

  get address(): string {
    return `${LOOPBACK}:${this.port}`;
  }

  async launch({ unsupervised = false } = {}): Promise<void> {
    this.unsupervised = unsupervised;
    // After a kill it names a process ID that another may have by now, and mysqld would then refuse to start.
    await rm(join(this.folder, 'data', 'mysql.sock.lock'), { force: true });
    // With --no-defaults instead, the server would ignore its persisted variables.
    const args = [`--defaults-file=${join(this.folder, 'my.cnf')}`];
    this.process = new Supervised({
      command: await locate(mysqld(this.series)),
      args,
      unsupervised,
      log: join(this.folder, 'mysqld.log'),
    });
    await this.process.awaitReady(`MySQL ${this.name}`, () => this.sql('SELECT 1').then(Boolean, () => false));
  }

  /** Starts it again with no data, and so no accounts. It keeps its UUID. */
  async reinstall(): Promise<void> {
    await this.stop();
    const data = join(this.folder, 'data');
    for (const name of await readdir(data)) if (name !== 'auto.cnf') await rm(join(data, name), { recursive: true });
    await cp(await templateFor(this.series), data, { recursive: true });
    await this.launch();
  }

  /** Runs one or more statements as root. */
  async sql<Row = Record<string, unknown>>(statements: string, values?: unknown[]): Promise<Row[]> {
    this.root ??= mysql.createPool({ ...this.connectionOptions({ user: 'root' }), multipleStatements: true });
    const [rows] = await this.root.query(statements, values);
    return rows as Row[];
  }

  async value<Value>(expression: string): Promise<Value> {
    const [row] = await this.sql<{ value: Value }>(`SELECT ${expression} AS value`);
    return row?.value as Value;
  }

  async connect(login: Login = { user: 'root' }): Promise<mysql.Connection> {
    const connection = await mysql.createConnection(this.connectionOptions(login));
    return connection.on('error', () => undefined);
  }

  async stop(): Promise<void> {
    await this.process.stop();
    await this.disconnect();
  }

  async disconnect(): Promise<void> {
    await this.root?.end().catch(() => undefined);
    this.root = undefined;
  }

  private connectionOptions(login: Login): mysql.ConnectionOptions {
    return { host: LOOPBACK, port: this.port, ssl: { rejectUnauthorized: false }, ...login };
  }
}
