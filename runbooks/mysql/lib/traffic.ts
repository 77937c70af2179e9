/** Moving traffic: on the cluster's ProxySQL, and through its hooks. Each gives steps only for what the cluster has. */

import type { HookName } from '../../../adapters/cluster.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { type Findings, together } from '../../kit/checks.js';
import { ofEngine } from '../../kit/cluster.js';
import { hook, surveyHooks } from '../../kit/hooks.js';
import { param } from '../../kit/parameters.js';
import type { Call } from '../../kit/plan.js';
import { RESTORES_SERVICE, type Steps } from '../../kit/steps.js';
import { list } from '../../kit/words.js';
import { drainOnProxies, type RouteArgs, restoreOnProxies, routeOnProxies } from './proxysql/actions.js';
import { type Expecting, surveyProxies } from './proxysql/checks.js';
import { proxiesOf } from './proxysql/views.js';

/** For a runbook whose `without=` is about no member. */
export const withoutProxies = param.members('Proxies that are down, separated by commas.', { proxies: 'only' });

export const surveyTraffic = async (readers: Readers, hooks: HookName[], expecting: Expecting): Promise<Findings> =>
  together(await surveyHooks(readers.cluster, hooks), await surveyProxies(readers, expecting));

export const canDrain = ({ hooks, proxysql }: MysqlCluster): boolean => Boolean(hooks.drain ?? proxysql);

const onProxies =
  (without: string[], step: (proxies: string[]) => Steps): Steps =>
  (cluster) => {
    const proxies = proxiesOf(ofEngine('mysql', cluster), without);
    return proxies.length > 0 && step(proxies);
  };

const restoring = (member: string, proxies: string[], isNew?: boolean): Call =>
  restoreOnProxies.call(`Undrain ${member} on ${list(proxies)}`, [], { member, proxies, isNew });

export const drain = (member: string, without: string[] = []): Steps => [
  onProxies(without, (proxies) => ({
    ...drainOnProxies.call(`Drain ${member} on ${list(proxies)}`, [], { member, proxies }),
    undo: restoring(member, proxies),
    keepsGoing: true,
  })),
  hook('drain', member),
];

/** On the proxies alone. */
export const undrain = (member: string, without: string[], isNew?: boolean): Steps =>
  onProxies(without, (proxies) => ({ ...restoring(member, proxies, isNew), ...RESTORES_SERVICE }));

export const restore = (member: string, without: string[] = [], { isNew }: { isNew?: boolean } = {}): Steps => [
  undrain(member, without, isNew),
  hook('restore', member),
];

/** On the proxies alone. */
export const pointProxies = (member: string, without: string[], more: Pick<RouteArgs, 'dead' | 'pins'> = {}): Steps =>
  onProxies(without, (proxies) => ({
    ...routeOnProxies.call(`Route writes to ${member} on ${list(proxies)}, and save that`, [], {
      member,
      proxies,
      ...more,
    }),
    ...RESTORES_SERVICE,
    stands: true,
  }));

export const route = (member: string, without: string[], dead?: string): Steps => [
  pointProxies(member, without, { dead }),
  hook('route', member, { previous: dead }),
];
