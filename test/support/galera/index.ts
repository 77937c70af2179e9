/** Real MariaDB with Galera, from Debian's packages. */

import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { $ } from 'zx/core';
import { mysqlGrants } from '../../../infra/grants.js';
import { MysqlServer } from '../../../infra/lab/mysql-server.js';
import { MysqlSet } from '../../../infra/lab/mysql-set.js';
import { freePort, LOOPBACK, Supervised } from '../../../infra/servers/supervised.js';
import { findDebianProgram } from '../debian.js';

export const findMariadb = () => findDebianProgram('mariadb-server', 'usr/sbin/mariadbd', 'DBABOT_MARIADBD');

const login = (user) => ({ user, password: randomBytes(12).toString('hex') });

class GaleraNode extends MysqlServer {
  async configure(groupPorts) {
    const { command, root } = await findMariadb();
    const base = dirname(dirname(command));
    const provider = [join(base, 'lib/galera/libgalera_smm.so'), '/usr/lib/galera/libgalera_smm.so'].find(existsSync);
    const options = [
      `gmcast.listen_addr=tcp://${LOOPBACK}:${groupPorts[this.name]}`,
      `ist.recv_addr=${LOOPBACK}:${await freePort()}`,
      'gcache.size=16M',
      'pc.recovery=false',
    ];
    const settings = [
      ...['[mysqld]', `datadir=${this.data}`, 'socket=mysql.sock', `tmpdir=${this.folder}`],
      ...(root ? [`basedir=${base}`, `lc-messages-dir=${base}/share/mysql`] : []),
      ...[`bind-address=${LOOPBACK}`, `port=${this.port}`, ...(process.getuid?.() === 0 ? ['user=root'] : [])],
      ...['binlog-format=ROW', 'innodb-autoinc-lock-mode=2', 'innodb-log-file-size=8M', 'innodb-use-native-aio=OFF'],
      ...['innodb-flush-log-at-trx-commit=2', 'loose-innodb-buffer-pool-size-max=512M'],
      ...['wsrep-on=ON', `wsrep-provider=${provider}`, `wsrep-provider-options="${options.join(';')}"`],
      `wsrep-cluster-address=gcomm://${Object.values(groupPorts).map((port) => `${LOOPBACK}:${port}`)}`,
      ...[`wsrep-node-address=${LOOPBACK}:${groupPorts[this.name]}`, `wsrep-node-name=${this.name}`],
      'wsrep-sst-method=copy',
    ];
    await mkdir(this.data, { recursive: true });
    await writeFile(this.optionFile, `${settings.join('\n')}\n`);
  }

  get data() {
    return join(this.folder, 'data');
  }

  get optionFile() {
    return join(this.folder, 'my.cnf');
  }

  async initialise() {
    const { command, env } = await findMariadb();
    const base = dirname(dirname(command));
    await $({ quiet: true, env: { ...process.env, ...env } })`${join(base, 'bin/mariadb-install-db')} ${[
      `--defaults-file=${this.optionFile}`,
      ...[`--basedir=${base}`, '--auth-root-authentication-method=normal', '--skip-test-db', '--skip-name-resolve'],
    ]}`;
  }

  async launch(...more) {
    const { command, env } = await findMariadb();
    const args = [`--defaults-file=${this.optionFile}`, ...more];
    this.process = new Supervised(
      { command, args, log: join(this.folder, 'mysqld.log') },
      { ...process.env, ...env, PATH: `${import.meta.dirname}:${process.env.PATH}` },
    );
    await this.process.awaitReady(`MariaDB ${this.name}`, () => this.isSynced());
  }

  status(name) {
    return this.sql('SHOW GLOBAL STATUS LIKE ?', [name]).then(([row]) => row?.Value);
  }

  isSynced() {
    return this.status('wsrep_local_state_comment').then(
      (state) => state === 'Synced',
      () => false,
    );
  }

  /** It leaves the group in good order, so that the others need not wait to find out. */
  async shutDown() {
    this.process.signal('SIGTERM');
    await this.process.exited;
    await this.disconnect();
  }

  connectionOptions(given) {
    return { host: LOOPBACK, port: this.port, ...given };
  }
}

/** Three nodes, g1 to g3, with exactly the grants that `dbabot init` writes. */
export class GaleraCluster extends MysqlSet {
  accounts = { dbabot: login('dbabot'), app: login('app') };

  static async start(lab) {
    const [nodes, groupPorts] = [[], {}];
    for (const name of ['g1', 'g2', 'g3']) {
      const port = await freePort();
      nodes.push(lab.own(new GaleraNode(name, 'MariaDB', lab.subfolder(`${name}-${port}`), port)));
      groupPorts[name] = await freePort();
    }
    for (const node of nodes) await node.configure(groupPorts);
    const [cluster, [first, ...others]] = [new GaleraCluster(nodes, false), nodes];
    await first.initialise();
    await first.launch('--wsrep-new-cluster');
    await first.sql(mysqlGrants('MariaDB', { dbabot: cluster.accounts.dbabot.password, repl: '' }));
    await cluster.createApplication(first);
    for (const node of others) await node.launch();
    return cluster;
  }

  get config() {
    const { replication: _, data: __, ...config } = super.config;
    return { ...config, topology: 'galera' };
  }

  async reset() {
    for (const node of this.members) {
      node.process.signal('SIGCONT');
      if (!node.process.isRunning) await node.launch();
    }
    for (const node of this.members)
      await node.sql("SET GLOBAL wsrep_reject_queries = 'NONE', read_only = OFF, max_connections = DEFAULT");
    await this.members[0].sql('TRUNCATE shop.orders');
  }

  async awaitInStep(_, members = this.members) {
    for (const node of members)
      await node.sql('SET STATEMENT wsrep_sync_wait = 1 FOR SELECT 1 FROM shop.orders LIMIT 1');
  }
}
