/** The files that dbabot keeps in `dataDir`. */
import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Secret } from '../adapters/secret.js';
import { HmacSigner } from '../adapters/signer.js';
import type { Config } from './config/load.js';

export function dataFile({ dataDir }: Config, name: string): string {
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  return join(dataDir, name);
}

const KEY_FILE = 'signing.key';

export const hasSigningKey = ({ signingKey, dataDir }: Config): boolean =>
  signingKey !== undefined || existsSync(join(dataDir, KEY_FILE));

export function loadSigner(config: Config): HmacSigner {
  return new HmacSigner(config.signingKey ?? storedKey(dataFile(config, KEY_FILE)));
}

function storedKey(file: string): Secret {
  if (!existsSync(file)) {
    // A bot and a worker may start together. Linking a finished file lets exactly one of them win.
    const draft = `${file}.${randomUUID()}`;
    writeFileSync(draft, `${randomBytes(32).toString('hex')}\n`, { mode: 0o600, flush: true });
    try {
      linkSync(draft, file);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    } finally {
      rmSync(draft);
    }
  }
  const key = readFileSync(file, 'utf8').trim();
  if (key.length < 32) throw new Error(`${file} holds no usable key. Restore it, or delete it to have a new one made.`);
  return new Secret(key);
}
