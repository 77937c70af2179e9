import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type Document, MongoClient, type MongoClientOptions } from 'mongodb';
import { locate } from '../servers/install.js';
import { freePort, LOOPBACK, Supervised } from '../servers/supervised.js';
import type { Lab } from './lab.js';
import { type MongoSeries, mongod } from './programs.js';

export interface ServerOptions {
  series: MongoSeries;
  program?: 'mongod' | 'mongos';
  args: string[];
  /** For the lab's own connections. */
  client: MongoClientOptions;
}

const SMALL_MONGOD = [
  '--wiredTigerCacheSizeGB=0.25',
  // Deleted documents would otherwise hold their space for five minutes.
  '--setParameter=minSnapshotHistoryWindowInSeconds=0',
];

/** One real mongod or mongos on loopback. */
export class MongoServer {
  process!: Supervised;
  private root?: MongoClient;

  private constructor(
    readonly name: string,
    readonly folder: string,
    readonly port: number,
    private readonly options: ServerOptions,
  ) {}

  static async start(lab: Lab, name: string, options: ServerOptions): Promise<MongoServer> {
    const port = await freePort();
    const server = new MongoServer(name, lab.subfolder(`${name}-${port}`), port, options);
    await lab.own(server).launch();
    return server;
  }

  get address(): string {
    return `${LOOPBACK}:${this.port}`;
  }

  get dataFolder(): string {
    return join(this.folder, 'data');
  }

  /** A connection to this server alone, as root. */
  get client(): MongoClient {
    this.root ??= this.connect(this.options.client);
    return this.root;
  }

  async launch(): Promise<void> {
    const { series, program = 'mongod', args } = this.options;
    const installed = await locate(mongod(series));
    if (program === 'mongod') await mkdir(this.dataFolder, { recursive: true });
    this.process = new Supervised({
      command: program === 'mongod' ? installed : join(dirname(installed), program),
      args: [
        `--bind_ip=${LOOPBACK}`,
        `--port=${this.port}`,
        '--nounixsocket',
        '--quiet',
        '--setParameter=diagnosticDataCollectionEnabled=false',
        ...(program === 'mongod' ? [`--dbpath=${this.dataFolder}`, ...SMALL_MONGOD] : []),
        ...args,
      ],
      log: join(this.folder, `${program}.log`),
    });
    await this.process.awaitReady(`MongoDB ${this.name}`, async () => {
      return this.process.output.split('Build Info').at(-1)?.includes('Waiting for connections') ?? false;
    });
  }

  admin(command: Document): Promise<Document> {
    return this.client.db('admin').command(command);
  }

  /** Without logging in, which MongoDB allows from loopback until it has a user. */
  async anonymously(command: Document): Promise<Document> {
    const client = this.connect({ ...this.options.client, auth: undefined });
    return client
      .db('admin')
      .command(command)
      .finally(() => client.close());
  }

  async stop(): Promise<void> {
    // Closing first, since the driver would otherwise wait for a server to end its sessions on.
    const closed = this.root?.close();
    this.root = undefined;
    await this.process.stop();
    closed?.catch(() => undefined);
  }

  private connect(options: MongoClientOptions): MongoClient {
    return new MongoClient(`mongodb://${this.address}`, {
      directConnection: true,
      serverSelectionTimeoutMS: 5000,
      minHeartbeatFrequencyMS: 50,
      ...options,
    });
  }
}
