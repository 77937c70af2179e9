/** The account that reads and writes documents. dbabot's own account can do neither. */
import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { PAST_MONGOS, Privileges } from '../../../adapters/mongodb/privileges.js';
import { must, probed } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';

export const TO_DUMP = ['find', 'listIndexes'];
export const TO_LOAD = ['insert', 'createCollection', 'createIndex', 'bypassDocumentValidation', 'dropDatabase'];
export const TO_INDEX = ['listIndexes', 'createIndex', 'dropIndex', 'collMod', 'indexStats'];
export const TO_GRANT = ['viewUser', 'viewRole', 'grantRole', 'revokeRole', 'killAnySession'];

const ON_CLUSTER = [PAST_MONGOS, 'killAnySession'];

export const asDataAccount = (cluster: MongoCluster): MongoCluster => ({
  ...cluster,
  byCertificate: false,
  ...cluster.data,
});

export const withDataReaders = <Result>(
  cluster: MongoCluster,
  work: (readers: MongoConnections) => Promise<Result>,
): Promise<Result> => MongoConnections.read(asDataAccount(cluster), work);

export function checkDataAccount(cluster: MongoCluster, member: string, needed: string[]): Promise<Check[]> {
  const title = 'The data account has its privileges';
  return probed(title, member, async () => {
    const held = await withDataReaders(cluster, (readers) => Privileges.read(readers.of(member)));
    const missing = needed.filter((action) =>
      ON_CLUSTER.includes(action)
        ? !held.onCluster(action)
        : !held.onCollection(action, { db: '', collection: '', timeSeries: false }),
    );
    return [
      must(title, member, missing.length === 0, {
        problem: 'The data account lacks privileges',
        expected: 'those of mongodb-grants-data.js',
        seen: `${cluster.data.user} lacks ${missing.join(', ')}`,
        remedy: `Run that file on the primary${needed.includes(PAST_MONGOS) ? ' of each shard, with its last line' : ''}, and name its account under data in dbabot's config.`,
      }),
    ];
  });
}

const DUMPS_DIFFER =
  "Its shards' dumps would not match each other. Use a tool that is made for it, through the backup hooks.";

export const checkUnsharded = ({ members }: MongoCluster, remedy = DUMPS_DIFFER): Check =>
  must(
    'It is one replica set',
    undefined,
    members.every(({ shard }) => !shard),
    {
      problem: 'The cluster is sharded',
      expected: 'a replica set',
      seen: 'a sharded cluster',
      remedy,
    },
  );
