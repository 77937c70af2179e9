/** rolling-restart has these steps too. */

import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import { hook } from '../../../kit/hooks.js';
import type { Steps } from '../../../kit/steps.js';
import { verifyEndpoint } from '../endpoint.js';
import { pointProxies } from '../traffic.js';
import type { Switchover } from './survey.js';

export const switchoverSteps = (switchover: Switchover, cluster: MysqlCluster): Steps => {
  const { primary, candidate, without, before, promote, after } = switchover;
  return [
    before,
    hook('drain', primary.name),
    promote,
    hook('route', candidate.name, { previous: primary.name }),
    after,
    // The cut-over has routed them. This insists on any that it could not reach.
    pointProxies(candidate.name, without),
    hook('restore', primary.name),
    verifyEndpoint(cluster, candidate),
  ];
};
