import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Document, MongoClient, type MongoClientOptions } from 'mongodb';
import { pollUntil } from '../../runbooks/kit/wait.js';
import { mongoCommands, mongoDataCommands } from '../grants.js';
import type { Lab } from './lab.js';
import { MongoServer } from './mongo-server.js';
import type { MongoSeries } from './programs.js';

export interface MongoSetOptions {
  series?: MongoSeries;
  name?: string;
  /** Each member's entry in the set's config, by its name. The first becomes the primary. */
  members?: Record<string, Document>;
  /** More arguments for each mongod. */
  args?: string[];
  oplogMegabytes?: number;
  /** Files that make every connection use TLS. `pem` holds the certificate and its key. With `clientPem`, clients need one too. */
  tls?: { ca: string; pem: string; clientPem?: string };
}

const WAIT_LIMIT_MS = 60_000;
const newPassword = (): string => randomBytes(12).toString('hex');
const PASSWORDS = { root: newPassword(), dbabot: newPassword(), data: newPassword() };

export const MONGO_ROOT: MongoClientOptions = { auth: { username: 'root', password: PASSWORDS.root } };

/** One for the whole lab, since the parts of a sharded cluster must share it. */
export async function keyFileOf(lab: Lab): Promise<string> {
  const file = join(lab.folder, 'mongodb.key');
  await writeFile(file, PASSWORDS.root, { mode: 0o600, flag: 'wx' }).catch(() => undefined);
  return file;
}

/** A replica set with keyfile authentication, and with exactly the role that `dbabot init` writes. */
export class MongoSet {
  private application?: MongoClient;

  private constructor(
    readonly name: string,
    readonly members: MongoServer[],
    private readonly options: MongoSetOptions,
  ) {}

  static async start(lab: Lab, options: MongoSetOptions = {}): Promise<MongoSet> {
    const { series = '8.0', name = 'events', members = { m1: {}, m2: {}, m3: {} }, args = [], tls } = options;
    const tlsArgs = tls && [
      '--tlsMode=requireTLS',
      `--tlsCertificateKeyFile=${tls.pem}`,
      `--tlsCAFile=${tls.ca}`,
      ...(tls.clientPem ? [] : ['--tlsAllowConnectionsWithoutCertificates']),
    ];
    const server = {
      series,
      args: [
        `--replSet=${name}`,
        `--keyFile=${await keyFileOf(lab)}`,
        `--oplogSize=${options.oplogMegabytes ?? 16_384}`,
        ...(tlsArgs ?? []),
        ...args,
      ],
      client: clientOptions(options),
    };
    const servers = await Promise.all(Object.keys(members).map((member) => MongoServer.start(lab, member, server)));
    const set = lab.own(new MongoSet(name, servers, options));
    await set.initiate(Object.values(members));
    return set;
  }

  member(name: string): MongoServer {
    const member = this.members.find((candidate) => candidate.name === name);
    if (!member) throw new Error(`The lab has no member named ${name}.`);
    return member;
  }

  /** This set's section of a dbabot config. */
  get config(): Record<string, unknown> {
    const { tls } = this.options;
    return {
      engine: 'mongodb',
      members: Object.fromEntries(this.members.map(({ name, address }) => [name, address])),
      user: 'dbabot',
      password: PASSWORDS.dbabot,
      data: { user: 'dbabot_data', password: PASSWORDS.data },
      ...(tls ? { ca: tls.ca, cert: tls.clientPem } : { tls: 'off' }),
    };
  }

  /** A connection as an application makes it, which follows the primary. */
  get client(): MongoClient {
    this.application ??= new MongoClient(`mongodb://${this.members.map(({ address }) => address)}`, {
      replicaSet: this.name,
      minHeartbeatFrequencyMS: 50,
      ...clientOptions(this.options),
    });
    return this.application;
  }

  async primary(): Promise<MongoServer | undefined> {
    const running = this.members.filter(({ process }) => process.isRunning);
    const answers = await Promise.all(running.map((member) => member.anonymously({ hello: 1 })));
    return running.find((_, index) => answers[index]?.isWritablePrimary);
  }

  /** Waits until the primary sees every member in a state that serves. */
  async awaitHealthy(): Promise<void> {
    const healthy = async (): Promise<boolean> => {
      const status = await (await this.primary())?.admin({ replSetGetStatus: 1 });
      return status?.members.every(({ stateStr }: Document) => /PRIMARY|SECONDARY|ARBITER/.test(stateStr));
    };
    if (!(await pollUntil(() => healthy().catch(() => false), WAIT_LIMIT_MS)))
      throw new Error(`${this.name} did not become healthy.`);
  }

  async stop(): Promise<void> {
    this.application?.close().catch(() => undefined);
  }

  private async initiate(entries: Document[]): Promise<void> {
    const first = this.members[0] as MongoServer;
    const members = this.members.map(({ address }, _id) => ({ _id, host: address, ...entries[_id] }));
    const configsvr = this.options.args?.includes('--configsvr') ?? false;
    const config = {
      _id: this.name,
      configsvr,
      settings: { electionTimeoutMillis: 4000, heartbeatIntervalMillis: 500 },
    };
    // At first no other member can be elected, and the first one soon tries.
    const hasty = { ...config.settings, electionTimeoutMillis: 1000 };
    const unelectable = members.map((member, index) => (index === 0 ? member : { ...member, priority: 0 }));
    await first.anonymously({ replSetInitiate: { ...config, settings: hasty, members: unelectable } });
    await pollUntil(async () => (await this.primary()) !== undefined, WAIT_LIMIT_MS);
    await first.anonymously({ createUser: 'root', pwd: PASSWORDS.root, roles: ['root'], writeConcern: { w: 1 } });
    if (entries.some(({ arbiterOnly }) => arbiterOnly))
      await first.admin({ setDefaultRWConcern: 1, defaultWriteConcern: { w: 1 } });
    await first.admin({ replSetReconfig: { ...config, version: 2, members } });
    const writeConcern = { w: entries.filter(({ arbiterOnly }) => !arbiterOnly).length };
    for (const command of [...mongoCommands(PASSWORDS.dbabot), ...mongoDataCommands(PASSWORDS.data)])
      await first.admin({ ...command, writeConcern });
    await this.awaitHealthy();
  }
}

const clientOptions = ({ tls }: MongoSetOptions): MongoClientOptions => ({
  ...MONGO_ROOT,
  ...(tls && { tls: true, tlsCAFile: tls.ca, tlsCertificateKeyFile: tls.clientPem }),
});
