import type { MongoCluster } from '../../adapters/mongodb/cluster.js';
import { MongoConnections } from '../../adapters/mongodb/connection.js';
import { must } from '../kit/checks.js';
import type { Cluster } from '../kit/cluster.js';
import type { Check } from '../kit/plan.js';
import { checkSet, readSet, setLabels } from '../mongodb/lib/set.js';
import { successorsIn } from '../mongodb/lib/step-down.js';
import { switchoverProbe } from '../mysql/lib/switchover/survey.js';

export async function findObstacles(cluster: Cluster): Promise<Check[]> {
  const checks =
    cluster.engine === 'mysql'
      ? (await switchoverProbe.run({ without: [] }, cluster)).checks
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
        problem: `No other member of ${set.label} can take over`,
        expected: 'a secondary that keeps up and has a priority above 0',
        seen: 'none',
        remedy: 'Let a secondary catch up, or give one a priority.',
      }),
    ];
  });
}
