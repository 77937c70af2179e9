import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { $ } from 'zx/core';
import { cacheFolder } from '../../infra/servers/install.js';

const PACKAGE = 'mongosh@2.8.3';

/** MongoDB's own package, which conda-forge lacks. It is too large to be a dependency, so it goes into the cache. */
export async function findMongosh() {
  if (process.env.DBABOT_MONGOSH) return process.env.DBABOT_MONGOSH;
  const prefix = join(cacheFolder(), PACKAGE);
  const marker = join(prefix, '.installed');
  if (!existsSync(marker)) {
    await $`npm install --prefix ${prefix} --ignore-scripts --no-audit --no-fund --loglevel=error ${PACKAGE}`;
    writeFileSync(marker, '');
  }
  return join(prefix, 'node_modules', '.bin', 'mongosh');
}
