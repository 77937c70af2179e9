/** Whether a cluster could change its primary now, by the checks that the change itself would make. */
import type { MongoCluster } from '../adapters/mongodb/cluster.js';
import { MongoConnections } from '../adapters/mongodb/connection.js';
import type { Check } from '../workflows/contract.js';
import { must } from './checks.js';
import { successorsIn } from './mongodb/step-down.js';
import { checkSet, readSet, setLabels } from './mongodb/topology.js';
import { switchover } from './mysql/switchover/index.js';
import type { Cluster } from './runbook.js';

export async function findObstacles(cluster: Cluster): Promise<Check[]> {
  const checks =
    cluster.engine === 'mysql'
      ? (await switchover.plan(switchover.params.parse({}), cluster)).checks
      : await checkStepDown(cluster);
  return checks.filter(({ status }) => status === 'fail');
}

async function checkStepDown(cluster: MongoCluster): Promise<Check[]> {
  const sets = await MongoConnections.read(cluster, (readers) =>
    Promise.all(setLabels(cluster).map((label) => readSet(readers, label))),
  );
  return sets.flatMap((set) => {
    const successors = set.view ? successorsIn(set.view).filter(({ lagMs = 0 }) => lagMs <= cluster.maxLagMs) : [];
    return [
      ...checkSet(set, cluster.maxLagMs),
      must(`Another member of ${set.label} can take over`, undefined, successors.length > 0, {
        expected: 'a secondary that keeps up and has a priority above 0',
        seen: 'none',
        remedy: 'Let a secondary catch up, or give one a priority.',
      }),
    ];
  });
}
