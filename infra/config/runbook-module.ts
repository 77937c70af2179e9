/** Loads a runbook that is written in JavaScript or TypeScript. */

import { createRequire } from 'node:module';
import { messageOf } from '../../adapters/errors.js';
import type { Runbook } from '../../runbooks/kit/runbook.js';
import * as forMongodb from '../../runbooks/public/mongodb.js';
import * as forMysql from '../../runbooks/public/mysql.js';
import * as kit from '../../runbooks/public/runbook.js';
import { faultOfName, faultOfParameterName } from '../../runbooks/team/names.js';
import { ConfigError, readText } from './source.js';

/** They are the running dbabot's own, so the runbook's folder needs no node_modules. */
const virtualModules = { 'dbabot/runbook': kit, 'dbabot/mysql': forMysql, 'dbabot/mongodb': forMongodb };

/** `sources` are the file and the modules of the team's own that it imports. */
export function readModuleRunbook(file: string): { runbook: Runbook; sources: string[] } {
  const sources = new Set([file]);
  let runbook: Partial<Runbook> | undefined;
  const { createJiti } = createRequire(import.meta.url)('jiti') as typeof import('jiti');
  const options = { fsCache: false, moduleCache: false, tryNative: false, sourceMaps: false, virtualModules };
  const compiler = createJiti(file, options);
  try {
    const load = createJiti(file, {
      ...options,
      transform(module) {
        if (module.filename && !module.filename.includes('node_modules')) sources.add(module.filename);
        return { code: compiler.transform(module) };
      },
    });
    runbook = (load(file) as { default?: Partial<Runbook> }).default;
  } catch (error) {
    const line = (error as Error).stack?.split(`${file}:`)[1]?.match(/^\d+/)?.[0] ?? 1;
    throw new ConfigError(`${file}:${line}: ${messageOf(error).split('\n')[0]?.trim()}`);
  }

  const lines = readText(file).split('\n');
  const refuse = (key: string, near: string, expected?: string): void => {
    const line = Math.max(1, lines.findIndex((text) => text.includes(near)) + 1);
    if (expected) throw new ConfigError(`${file}:${line}: ${key}: expected ${expected}`);
  };
  refuse('default', 'export ', runbook?.plan && runbook.params ? undefined : 'export default defineRunbook({ … })');
  const { name = '', summary, params } = runbook as Runbook;
  refuse('name', name, faultOfName(name));
  refuse('summary', 'defineRunbook(', summary ? undefined : 'one sentence on what it does');
  for (const key of Object.keys(params.shape)) refuse(`params.${key}`, key, faultOfParameterName(key));
  return { runbook: runbook as Runbook, sources: [...sources] };
}
