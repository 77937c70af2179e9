import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { CLI } from '../paths.js';
import { Supervised } from '../servers/supervised.js';
import type { Lab } from './lab.js';

/** Runs the built command line, as a user would. */
export async function startProduct(
  lab: Lab,
  command: 'start' | 'bot' | 'worker',
  configFile: string,
  env?: NodeJS.ProcessEnv,
  cli: string = CLI,
): Promise<Supervised> {
  const log = join(lab.subfolder('logs'), `${command}-${randomUUID()}.log`);
  const product = lab.own(
    new Supervised({ command: process.execPath, args: [cli, command, '--config', configFile], log }, env),
  );
  await product.awaitReady(`dbabot ${command}`, async () => product.output.includes('dbabot is ready'));
  return product;
}
