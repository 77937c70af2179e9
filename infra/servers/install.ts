/** Finds a program, and installs it from conda-forge if it is missing. */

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

export const TEMPORAL: Program = {
  name: 'temporal-1.7',
  variable: 'DBABOT_TEMPORAL',
  packages: ['temporalio-cli=1.7'],
  executable: 'temporal',
};

export function cacheFolder(): string {
  return process.env.DBABOT_CACHE ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'dbabot');
}

/** Written last, so that an interrupted install is done again. */
const markerOf = ({ name }: Program): string => join(cacheFolder(), name, '.installed');

/** Why the program can be neither found nor installed, if that is so. */
export async function whyUnavailable(program: Program): Promise<string | undefined> {
  const { name, variable, executable } = program;
  const named = process.env[variable];
  if (named)
    return (await which(named, { nothrow: true })) ? undefined : `${variable} names ${named}, which is not a program.`;
  if (existsSync(markerOf(program)) || (await findInstaller())) return undefined;
  return (
    `${name} is not installed, and there is no micromamba, mamba or conda to install it with. ` +
    `Install micromamba (https://mamba.readthedocs.io), or set ${variable} to your own ${executable}.`
  );
}

export async function locate(program: Program): Promise<string> {
  const problem = await whyUnavailable(program);
  if (problem) throw new Error(problem);
  const named = process.env[program.variable];
  if (named) return which(named);
  const prefix = join(cacheFolder(), program.name);
  if (!existsSync(markerOf(program))) {
    await install(program, prefix);
    await writeFile(markerOf(program), '');
  }
  return join(prefix, 'bin', program.executable);
}

async function install({ name, packages }: Program, prefix: string): Promise<void> {
  const installer = await findInstaller();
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
