import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, expect } from 'vitest';
import { stringify } from 'yaml';
import { $ } from 'zx/core';
import { Lab } from '../../infra/lab/lab.js';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { ROLES } from '../../infra/lab/slack/workspace.js';
import { Writer } from '../../infra/lab/writer.js';
import { CLI } from '../../infra/paths.js';
import { resetMongoSet } from './mongo.js';
import { resetSet } from './mysql.js';
import { until } from './run.js';
import { saveRuns } from './saved-runs.js';
import { sharedMongo, sharedMysql } from './servers.js';
import { behindProxies } from './sql-proxy.js';

export const cli = (...args) => $({ nothrow: true, quiet: true })`${process.execPath} ${CLI} ${args}`;

/** Databases, and a config that names them: the MySQL set as `orders`, and the MongoDB set as `events`. */
export class Site {
  lab = new Lab();
  configFile = join(this.lab.folder, 'dbabot.yaml');
  proxies = {};
  writers = [];
  clusters = {};
  /** Keys of the config that hold for every test. */
  settings = {};
  overrides = {};

  /** `mysql` is true for the shared set, or else the options for a set of its own. */
  async startServers({ mysql = true, mongo = false, proxied = false }) {
    [this.set, this.mongo] = await Promise.all([
      mysql && (mysql === true ? sharedMysql() : MysqlSet.start(this.lab, { tls: !proxied, ...mysql })),
      mongo && sharedMongo(),
    ]);
    if (this.set) this.set.tls = !proxied;
    // The last test of another file may have left a shared member down.
    await Promise.all([mysql === true && resetSet(this.set), this.mongo && resetMongoSet(this.mongo)]);
    if (this.mongo) this.clusters.events = this.mongo.config;
    if (!this.set) return;
    this.clusters.orders = proxied ? await behindProxies(this.lab, this.set, this.proxies) : this.set.config;
  }

  reset() {
    return this.resetServers();
  }

  resetServers() {
    return Promise.all([this.set && resetSet(this.set), this.mongo && resetMongoSet(this.mongo)]);
  }

  get config() {
    return { roles: ROLES, clusters: this.clusters, logLevel: 'debug', ...this.settings, ...this.overrides };
  }

  writeConfig() {
    return writeFile(this.configFile, stringify(this.config));
  }

  db(name) {
    return this.set.member(name);
  }

  async writer(login = this.set.accounts.app, set = this.set, intervalMs = 10) {
    const writer = await Writer.start(set.members, login, intervalMs);
    this.writers.push(writer);
    await until(
      () => 'a first write',
      () => writer.acknowledged.length > 0,
    );
    return writer;
  }

  async planned(command) {
    return (await this.request(command)).reaches('awaiting-approval');
  }

  /** What the card says. */
  async refused(command) {
    return (await (await this.request(command)).reaches('refused')).text;
  }

  async approved(command) {
    return (await this.request(command)).approve();
  }

  /** Approves a switchover to db2 under writes, and stops it at the given statement. */
  async switchoverStoppedAt(member, pattern, { params = 'max-pause=60s', after } = {}) {
    const writer = await this.writer();
    const run = await (await this.request(`switchover orders to=db2 ${params}`)).reaches('awaiting-approval');
    const caught = this.proxies[member].catch(pattern, { after });
    await run.approve();
    return { writer, run, statement: await caught };
  }

  cli(...args) {
    return cli(...args, '--config', this.configFile);
  }

  async stopTraffic() {
    for (const proxy of Object.values(this.proxies)) proxy.reset();
    await Promise.all(this.writers.splice(0).map((writer) => writer.stop()));
  }
}

/** One site for a file's tests, each of which finds its servers as good as new. */
export function useSite(site, options) {
  beforeAll(() => site.start(options));
  beforeEach(() => site.reset());
  afterEach(async () => {
    if (process.env.DBABOT_SAVE_RUNS) await saveRuns(site, process.env.DBABOT_SAVE_RUNS);
    await site.tidy(options);
    expect(site.slack?.malformed.splice(0) ?? []).toEqual([]);
    expect(await site.audit.verify()).toMatchObject({ intact: true });
  });
  afterAll(() => site.stop());
  return site;
}
