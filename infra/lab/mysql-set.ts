import { randomBytes } from 'node:crypto';
import type { Address } from '../../adapters/address.js';
import { mysqlDataGrants, mysqlGrants } from '../grants.js';
import { LOOPBACK } from '../servers/supervised.js';
import type { Lab } from './lab.js';
import { type Login, MysqlServer } from './mysql-server.js';
import type { MysqlSeries } from './programs.js';

export interface SetOptions {
  series?: MysqlSeries;
  size?: number;
  /** More lines for each member's my.cnf. */
  options?: string[];
  /** Whether the members replicate over TLS. */
  tls?: boolean;
}

const login = (user: string): Required<Login> => ({ user, password: randomBytes(12).toString('hex') });

/** A replica set with db1 as its first primary, and with exactly the grants that `dbabot init` writes. */
export class MysqlSet {
  readonly accounts = { dbabot: login('dbabot'), repl: login('repl'), data: login('dbabot_data'), app: login('app') };
  /** Where a member is replicated from, if that is not its own address. */
  readonly links = new Map<MysqlServer, Address>();
  /** More clauses for each channel. */
  channelOptions = '';

  private constructor(
    readonly members: MysqlServer[],
    /** Whether dbabot connects, and a replica is attached, over TLS. */
    public tls: boolean,
  ) {}

  static async start(lab: Lab, { series = '8.4', size = 3, options, tls = true }: SetOptions = {}): Promise<MysqlSet> {
    const starting = Array.from({ length: size }, (_, index) =>
      MysqlServer.start(lab, `db${index + 1}`, series, options),
    );
    const set = new MysqlSet(await Promise.all(starting), tls);
    const primary = set.member('db1');
    await set.createAccounts(primary);
    await set.createApplication(primary);
    await Promise.all(set.members.slice(1).map((replica) => set.attach(replica, primary)));
    await set.awaitInStep(primary);
    return set;
  }

  /** Servers as they are installed, which know nothing of each other. Each has only dbabot's accounts. */
  static async startBlank(lab: Lab, size: number, options: string[] = []): Promise<MysqlSet> {
    const defaults = ['gtid-mode=OFF', 'enforce-gtid-consistency=OFF', 'server-id=1', ...options];
    const starting = Array.from({ length: size }, (_, index) =>
      MysqlServer.start(lab, `db${index + 1}`, '8.4', defaults),
    );
    const set = new MysqlSet(await Promise.all(starting), true);
    await Promise.all(set.members.map((member) => set.createAccounts(member)));
    return set;
  }

  member(name: string): MysqlServer {
    const member = this.members.find((candidate) => candidate.name === name);
    if (!member) throw new Error(`The lab has no member named ${name}.`);
    return member;
  }

  /** This set's section of a dbabot config. */
  get config(): Record<string, unknown> {
    return {
      engine: 'mysql',
      members: Object.fromEntries(this.members.map(({ name, address }) => [name, address])),
      ...this.accounts.dbabot,
      replication: this.accounts.repl,
      data: this.accounts.data,
      tls: this.tls ? 'required' : 'off',
    };
  }

  sourceAddress(member: MysqlServer): Address {
    return this.links.get(member) ?? { host: LOOPBACK, port: member.port };
  }

  async attach(replica: MysqlServer, primary: MysqlServer): Promise<void> {
    const [{ user, password }, { host, port }] = [this.accounts.repl, this.sourceAddress(primary)];
    await replica.sql(
      `SET GLOBAL super_read_only = ON;
       CHANGE REPLICATION SOURCE TO SOURCE_HOST = ?, SOURCE_PORT = ?, SOURCE_USER = ?, SOURCE_PASSWORD = ?,
         SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 86400,
         ${this.tls ? 'SOURCE_SSL' : 'GET_SOURCE_PUBLIC_KEY'} = 1${this.channelOptions};
       START REPLICA`,
      [host, port, user, password],
    );
  }

  /** Waits until the members have applied all that the primary has now. */
  async awaitInStep(primary: MysqlServer, members: MysqlServer[] = this.members): Promise<void> {
    const executed = await primary.value<string>('@@gtid_executed');
    for (const member of members) {
      const [row] = await member.sql<{ late: number }>('SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 60) AS late', [executed]);
      if (row?.late !== 0) throw new Error(`${member.name} did not catch up with ${primary.name}.`);
    }
  }

  async createAccounts(primary: MysqlServer): Promise<void> {
    const { dbabot, repl, data } = this.accounts;
    await primary.sql(mysqlGrants(primary.series, { dbabot: dbabot.password, repl: repl.password }));
    await primary.sql(mysqlDataGrants(data.password));
  }

  async createApplication(primary: MysqlServer): Promise<void> {
    await primary.sql(
      `CREATE DATABASE shop;
       CREATE TABLE shop.orders (writer CHAR(36) NOT NULL, n INT NOT NULL, PRIMARY KEY (writer, n));
       CREATE USER app IDENTIFIED BY ?;
       GRANT ALL ON shop.* TO app`,
      [this.accounts.app.password],
    );
  }
}
