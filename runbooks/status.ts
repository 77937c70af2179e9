import type { Report } from '../workflows/contract.js';
import { mongoStatus } from './mongodb/status.js';
import { mysqlStatus } from './mysql/status.js';
import type { Cluster } from './runbook.js';

export const reportStatus = (cluster: Cluster): Promise<Report> =>
  cluster.engine === 'mysql' ? mysqlStatus(cluster) : mongoStatus(cluster);
