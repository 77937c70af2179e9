import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { EngineName } from '../../runbooks/kit/cluster.js';
import { list } from '../../runbooks/kit/words.js';
import { faultOfName } from '../../runbooks/team/names.js';
import { packagePath } from '../paths.js';
import type { Options } from './read-commands.js';

export interface StarterFlags extends Options {
  engine: EngineName;
  typescript?: boolean;
}

export function newRunbook(name: string, { config, engine, typescript, json }: StarterFlags): void {
  const fault = faultOfName(name);
  if (fault) throw new Error(`"${name}": expected ${fault}.`);
  const folder = join(dirname(config), 'runbooks');
  const kind = typescript ? 'ts' : 'yaml';
  const starter = (ending: string): string =>
    readFileSync(packagePath('infra', 'starters', `${engine}.${ending}.txt`), 'utf8')
      .replaceAll('NAME', name)
      .replaceAll('KIND', kind);
  const [runbook, test] = [join(folder, `${name}.${kind}`), join(folder, `${name}.test.mjs`)];
  const taken = [runbook, test].filter((file) => existsSync(file));
  if (taken.length > 0) throw new Error(`Nothing was written, so as not to replace ${list(taken)}.`);

  mkdirSync(folder, { recursive: true });
  writeFileSync(runbook, starter(kind));
  writeFileSync(test, starter('test'));
  if (!typescript) copyFileSync(packagePath('infra', 'runbook.schema.json'), join(folder, 'runbook.schema.json'));
  const next = `Wrote ${runbook} and its test. Next:
1. Make it yours, and test it on real servers: node --test ${test}
2. Have this in ${config}:  runbooks: [./runbooks]
3. dbabot plan ${name} <cluster>
4. Restart dbabot or send it SIGHUP, and type /dba ${name} <cluster>`;
  console.log(json ? JSON.stringify({ files: [runbook, test] }, null, 2) : next);
}
