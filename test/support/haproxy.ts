import { existsSync } from 'node:fs';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { $, which } from 'zx/core';
import { cacheFolder } from '../../infra/lab/programs.js';
import { freePort, LOOPBACK, Supervised } from '../../infra/lab/supervised.js';
import { packagePath } from '../../infra/paths.js';

/** conda-forge has no HAProxy, so Debian's is unpacked into the cache. That needs no root, and starts no service. */
export async function findHaproxy() {
  for (const name of [process.env.DBABOT_HAPROXY ?? 'haproxy', '/usr/sbin/haproxy']) {
    const command = await which(name, { nothrow: true });
    if (command) return { command };
  }
  const folder = join(cacheFolder(), 'haproxy');
  const marker = join(folder, '.installed');
  if (!existsSync(marker)) {
    if (!(await which('apt-get', { nothrow: true }))) throw new Error('Install HAProxy, or name it in DBABOT_HAPROXY.');
    const [lists, archives] = [join(folder, 'lists'), join(folder, 'archives')];
    await rm(folder, { recursive: true, force: true });
    for (const path of [lists, archives]) await mkdir(join(path, 'partial'), { recursive: true });
    const settings = [`Dir::State::Lists=${lists}`, `Dir::Cache=${folder}`, 'Debug::NoLocking=1'];
    const options = ['-qq', ...settings.flatMap((setting) => ['-o', setting])];
    await $`apt-get ${options} update`;
    await $`apt-get ${options} install --yes --download-only --no-install-recommends haproxy`;
    for (const name of (await readdir(archives)).filter((file) => file.endsWith('.deb')))
      await $`dpkg-deb --extract ${join(archives, name)} ${folder}`;
    await rm(lists, { recursive: true });
    await writeFile(marker, '');
  }
  const libraries = join(folder, 'usr', 'lib');
  const paths = ['', ...(await readdir(libraries))].map((name) => join(libraries, name));
  return { command: join(folder, 'usr', 'sbin', 'haproxy'), env: { LD_LIBRARY_PATH: paths.join(':') } };
}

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
