import type { Cluster } from '../../kit/cluster.js';
import type { Report } from '../types.js';
import { mongoStatus } from './mongodb.js';
import { mysqlStatus } from './mysql.js';

export const reportStatus = (cluster: Cluster): Promise<Report> =>
  cluster.engine === 'mysql' ? mysqlStatus(cluster) : mongoStatus(cluster);
