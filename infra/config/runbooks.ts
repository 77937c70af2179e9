/** Finds and loads the runbooks that the config lists. */

import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../adapters/errors.js';
import { digest } from '../../adapters/signer.js';
import { didYouMean } from '../../runbooks/kit/nearest.js';
import type { Lookup, Runbook } from '../../runbooks/kit/runbook.js';
import { namesOf } from '../../runbooks/kit/words.js';
import { builtIn, Registry } from '../../runbooks/registry.js';
import { TAKEN_NAMES } from '../../runbooks/team/names.js';
import { readModuleRunbook } from './runbook-module.js';
import { readYamlRunbook } from './runbook-yaml.js';
import type { ConfigFile } from './schema.js';
import { ConfigError, ConfigSource, type KeyPath, readText } from './source.js';

const YAML = /\.ya?ml$/i;
const MODULE = /\.(js|mjs|ts)$/i;
/** Tests, type declarations, editors' copies, and helpers whose names begin with an underscore. */
const PASSED_OVER = /^[._#]|\.(test|spec|config|d)\.\w+$/i;

/** It does not depend on where the files are, nor on how a checkout ends their lines. */
function digestOf(files: string[]): string {
  try {
    return digest(files.map((file) => readText(file).replace(/\r\n?/g, '\n'))).slice(0, 16);
  } catch {
    return 'unreadable';
  }
}

export function loadRunbook(path: string): Runbook | Lookup {
  const { runbook, sources } = YAML.test(path)
    ? { runbook: readYamlRunbook(new ConfigSource(path)), sources: [path] }
    : readModuleRunbook(path);
  return { ...runbook, file: { path, digest: digestOf(sources), readDigest: () => digestOf(sources) } };
}

function filesAt(path: string): string[] | string {
  const found = statSync(path, { throwIfNoEntry: false });
  const isRunbook = (name: string): boolean => YAML.test(name) || MODULE.test(name);
  if (!found) return `a file or a folder, but there is none at ${path}`;
  if (!found.isDirectory()) return isRunbook(path) ? [path] : 'a name that ends in .yaml, .yml, .js, .mjs or .ts';
  return readdirSync(path)
    .filter((name) => isRunbook(name) && !PASSED_OVER.test(name))
    .sort()
    .map((name) => join(path, name));
}

/** Reports every bad file at once. */
export function loadRegistry(config: ConfigFile, source: ConfigSource): Registry {
  const errors: string[] = [];
  const files = config.runbooks.flatMap((entry, index) => {
    const found = filesAt(source.resolve(entry));
    if (typeof found !== 'string') return found;
    errors.push(source.error([{ path: ['runbooks', index], message: `expected ${found}` }]).message);
    return [];
  });

  const own: (Runbook | Lookup)[] = [];
  for (const file of new Set(files)) {
    try {
      const runbook = loadRunbook(file);
      const twin = own.find(({ name }) => name === runbook.name)?.file?.path;
      const line =
        readText(file)
          .split('\n')
          .findIndex((text) => /\bname\b/.test(text) && text.includes(runbook.name)) + 1;
      if (twin)
        throw new ConfigError(`${file}:${line || 1}: name: expected a name of its own, but ${twin} has the same`);
      own.push(runbook);
    } catch (error) {
      errors.push(messageOf(error));
    }
  }
  if (errors.length > 0) throw new ConfigError(errors.join('\n'));

  const registry = new Registry(own);
  const known = namesOf([...registry.runbooks, ...registry.lookups]);
  const sections: [KeyPath, ConfigFile['perRunbook']][] = [
    [[], config.perRunbook],
    ...Object.entries(config.clusters).map(([name, cluster]): [KeyPath, ConfigFile['perRunbook']] => [
      ['clusters', name],
      cluster.perRunbook,
    ]),
  ];
  const unknown = sections.flatMap(([path, exceptions]) =>
    Object.keys(exceptions)
      .filter((name) => !known.includes(name))
      .map((name) => ({
        path: [...path, 'perRunbook', name],
        message: `expected the name of a runbook.${didYouMean(name, known)}`,
      })),
  );
  if (unknown.length > 0) throw source.error(unknown);
  return registry;
}

/** A built-in runbook does not wait for the team's files to be right. */
export const registryFor = (name: string, { registry }: { registry(): Registry }): Registry =>
  TAKEN_NAMES.includes(name.toLowerCase()) ? builtIn : registry();
