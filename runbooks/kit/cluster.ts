import type { MongoCluster } from '../../adapters/mongodb/cluster.js';
import type { MysqlCluster } from '../../adapters/mysql/cluster.js';

export type Cluster = MysqlCluster | MongoCluster;

export type EngineName = Cluster['engine'];

/** The config may have changed since a plan was made, or differ between the bot and the worker. */
export function ofEngine<Kind extends EngineName>(engine: Kind, cluster: Cluster): Extract<Cluster, { engine: Kind }> {
  if (cluster.engine !== engine) throw new Error(`${cluster.name} is not a ${engine} cluster in this worker's config.`);
  return cluster as Extract<Cluster, { engine: Kind }>;
}
