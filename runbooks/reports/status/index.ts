import type { Cluster } from '../../kit/cluster.js';
import type { Report } from '../types.js';
import { mongoStatus } from './mongodb.js';
import { mysqlStatus } from './mysql.js';

const report = (cluster: Cluster, live: boolean): Promise<Report> =>
  cluster.engine === 'mysql' ? mysqlStatus(cluster, live) : mongoStatus(cluster, live);

/** Roles and replication alone. */
export const reportMembers = (cluster: Cluster): Promise<Report> => report(cluster, false);

/** Also what the members are doing. It does not wait long for one that hangs. */
export const reportStatus = (cluster: Cluster): Promise<Report> => report(cluster, true);
