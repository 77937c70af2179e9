import type { Checkup } from '../../workflows/contract.js';
import * as mongodb from '../mongodb/checkup/index.js';
import * as mysql from '../mysql/checkup/index.js';
import type { Cluster, Engine } from '../runbook.js';
import { conclude } from './rule.js';

export { abridge } from './rule.js';

/** Configs name these, so a released one keeps its name. */
export const RULE_NAMES: Record<Engine, string[]> = { mysql: mysql.RULE_NAMES, mongodb: mongodb.RULE_NAMES };

export async function checkUp(cluster: Cluster): Promise<Checkup> {
  const results =
    cluster.engine === 'mysql'
      ? mysql.judge(await mysql.takeSnapshot(cluster))
      : mongodb.judge(await mongodb.takeSnapshot(cluster));
  return conclude(cluster.name, results, cluster.silencedRules);
}
