import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { loadConfig } from '../../infra/config/load.js';

/** A cluster as the worker gets it from this section of a config. */
export function clusterFrom(lab, section, name = 'orders') {
  const file = join(lab.folder, 'cluster.yaml');
  writeFileSync(file, stringify({ clusters: { [name]: section } }));
  return loadConfig(file, ['databases']).clusters[0];
}
