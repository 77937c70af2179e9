import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { packagePath } from '../../infra/paths.js';
import { freePort, LOOPBACK, Supervised } from '../../infra/servers/supervised.js';
import { findDebianProgram } from './debian.js';

export const findHaproxy = () => findDebianProgram('haproxy', 'usr/sbin/haproxy', 'DBABOT_HAPROXY');

/** Real HAProxy, on the example's config as it is shipped. */
export class Haproxy {
  static async start(lab, set) {
    const proxy = new Haproxy();
    Object.assign(proxy, { set, folder: lab.subfolder('haproxy'), writes: await freePort(), reads: await freePort() });
    await lab.own(proxy).reset();
    return proxy;
  }

  /** What this adds to a cluster's config. */
  get config() {
    const hook = [packagePath('infra', 'haproxy', 'hook.js'), this.folder];
    return {
      hooks: { drain: [...hook], restore: [...hook], route: [...hook] },
      endpoint: `${LOOPBACK}:${this.writes}`,
    };
  }

  async reset() {
    await writeFile(join(this.folder, 'primary.map'), 'primary db1\n');
    await this.restart();
  }

  async restart() {
    await this.stop();
    const { command, env } = await findHaproxy();
    const socket = join(this.folder, 'admin.sock');
    await rm(socket, { force: true });
    const launch = {
      command,
      args: ['-f', packagePath('infra', 'haproxy', 'haproxy.cfg')],
      log: join(this.folder, 'log'),
    };
    this.process = new Supervised(launch, {
      ...env,
      FOLDER: this.folder,
      WRITES: `${LOOPBACK}:${this.writes}`,
      READS: `${LOOPBACK}:${this.reads}`,
      ...Object.fromEntries(this.set.members.map(({ name, address }) => [name.toUpperCase(), address])),
    });
    await this.process.awaitReady('HAProxy', async () => existsSync(socket));
  }

  async stop() {
    await this.process?.stop();
  }
}
