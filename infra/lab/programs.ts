/** Finds the real programs that the lab runs, and installs those that are missing from conda-forge. */
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { $, which } from 'zx/core';

export interface Program {
  /** Also the name of its folder in the cache. */
  name: string;
  /** The environment variable that names a copy to use instead. */
  variable: string;
  packages: string[];
  executable: string;
}

const MYSQL_VERSIONS = { '8.0': '8.0.33', '8.4': '8.4.2', '9': '9.6.0' };

export type MysqlSeries = keyof typeof MYSQL_VERSIONS;
export const MYSQL_SERIES: MysqlSeries[] = ['8.0', '8.4', '9'];

export const mysqld = (series: MysqlSeries): Program => ({
  name: `mysql-${MYSQL_VERSIONS[series]}`,
  variable: `DBABOT_MYSQLD_${series.replace('.', '_')}`,
  packages: [`mysql-server=${MYSQL_VERSIONS[series]}`],
  executable: 'mysqld',
});

const MONGO_VERSIONS = { '6.0': '6.0.16', '7.0': '7.0.34', '8.0': '8.0.23' };

export type MongoSeries = keyof typeof MONGO_VERSIONS;
export const MONGO_SERIES: MongoSeries[] = ['6.0', '7.0', '8.0'];

/** `mongos` is expected in the same folder. */
export const mongod = (series: MongoSeries): Program => ({
  name: `mongodb-${MONGO_VERSIONS[series]}`,
  variable: `DBABOT_MONGOD_${series.replace('.', '_')}`,
  packages: [`mongodb=${MONGO_VERSIONS[series]}`],
  executable: 'mongod',
});

export const TEMPORAL: Program = {
  name: 'temporal-1.7',
  variable: 'DBABOT_TEMPORAL',
  packages: ['temporalio-cli=1.7'],
  executable: 'temporal',
};

export function cacheFolder(): string {
  return process.env.DBABOT_CACHE ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'dbabot');
}

export async function locate(program: Program): Promise<string> {
  const named = process.env[program.variable];
  if (named) {
    const found = await which(named, { nothrow: true });
    if (!found) throw new Error(`${program.variable} names ${named}, which is not a program.`);
    return found;
  }
  const prefix = join(cacheFolder(), program.name);
  // Written last, so that an interrupted install is done again.
  const marker = join(prefix, '.installed');
  if (!existsSync(marker)) {
    await install(program, prefix);
    await writeFile(marker, '');
  }
  return join(prefix, 'bin', program.executable);
}

async function install({ name, variable, packages, executable }: Program, prefix: string): Promise<void> {
  const installer = await findInstaller();
  if (!installer) {
    throw new Error(
      `${name} is not installed, and there is no micromamba, mamba or conda to install it with. ` +
        `Install micromamba (https://mamba.readthedocs.io), or set ${variable} to your own ${executable}.`,
    );
  }
  console.error(`Installing ${name} from conda-forge into ${prefix}…`);
  await rm(prefix, { recursive: true, force: true });
  await mkdir(dirname(prefix), { recursive: true });
  // The installer's own progress goes to standard error, which keeps standard output for data.
  const run = $({ stdio: ['ignore', 2, 2], nothrow: true });
  const { ok } =
    await run`${installer} create --yes --prefix ${prefix} --override-channels --channel conda-forge ${packages}`;
  if (!ok) throw new Error(`${installer} could not install ${packages.join(' ')}. Its messages are above.`);
}

async function findInstaller(): Promise<string | undefined> {
  // Activated in a shell, these are functions, and only the variables point at the programs.
  for (const name of ['micromamba', 'mamba', 'conda', process.env.MAMBA_EXE, process.env.CONDA_EXE]) {
    const found = name && (await which(name, { nothrow: true }));
    if (found) return found;
  }
  return undefined;
}
