import { existsSync } from 'node:fs';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { $, which } from 'zx/core';
import { cacheFolder } from '../../infra/servers/install.js';

/**
 * For programs that conda-forge lacks. One that is not installed is unpacked from Debian's package into the cache,
 * which is then its `root`. That needs no privileges, and starts no service.
 */
export async function findDebianProgram(packageName, path, variable) {
  for (const name of [process.env[variable] ?? basename(path), `/${path}`]) {
    const command = await which(name, { nothrow: true });
    if (command) return { command };
  }
  const root = join(cacheFolder(), packageName);
  const marker = join(root, '.installed');
  if (!existsSync(marker)) {
    if (!(await which('apt-get', { nothrow: true })))
      throw new Error(`Install ${packageName}, or name it in ${variable}.`);
    const [lists, archives] = [join(root, 'lists'), join(root, 'archives')];
    await rm(root, { recursive: true, force: true });
    for (const folder of [lists, archives]) await mkdir(join(folder, 'partial'), { recursive: true });
    const settings = [`Dir::State::Lists=${lists}`, `Dir::Cache=${root}`, 'Debug::NoLocking=1'];
    const options = ['-qq', ...settings.flatMap((setting) => ['-o', setting])];
    await $`apt-get ${options} update`;
    await $`apt-get ${options} install --yes --download-only --no-install-recommends ${packageName}`;
    for (const name of (await readdir(archives)).filter((file) => file.endsWith('.deb')))
      await $`dpkg-deb --extract ${join(archives, name)} ${root}`;
    await rm(lists, { recursive: true });
    await writeFile(marker, '');
  }
  const libraries = join(root, 'usr', 'lib');
  const paths = ['', ...(existsSync(libraries) ? await readdir(libraries) : [])].map((name) => join(libraries, name));
  // sysbench's client library loads the plugin for MySQL's logins from a fixed path, unless it is told another.
  const plugins = paths.map((folder) => join(folder, 'libmariadb3', 'plugin')).find(existsSync);
  const env = { LD_LIBRARY_PATH: paths.join(':'), ...(plugins && { MARIADB_PLUGIN_DIR: plugins }) };
  return { command: join(root, path), env, root };
}
