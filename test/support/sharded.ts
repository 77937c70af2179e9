import { MongoServer } from '../../infra/lab/mongo-server.js';
import { keyFileOf, MONGO_ROOT, MongoSet } from '../../infra/lab/mongo-set.js';

/** The last line of the grants' scripts. */
export async function letPastMongos(shards, role) {
  const privileges = [{ resource: { cluster: true }, actions: ['issueDirectShardOperations'] }];
  for (const shard of shards) await shard.client.db('admin').command({ grantPrivilegesToRole: role, privileges });
}

/** Two shards of two members each, behind a real mongos. */
export async function startSharded(lab, series = '8.0') {
  const part = (name, members, role) => MongoSet.start(lab, { series, name, members, args: [role] });
  const [config, ...shards] = await Promise.all([
    part('config', { c1: {} }, '--configsvr'),
    part('east', { e1: {}, e2: {} }, '--shardsvr'),
    part('west', { w1: {}, w2: {} }, '--shardsvr'),
  ]);
  const addressOf = ({ name, members }) => `${name}/${members.map(({ address }) => address)}`;
  const mongos = await MongoServer.start(lab, 'router', {
    series,
    program: 'mongos',
    args: [`--configdb=${addressOf(config)}`, `--keyFile=${await keyFileOf(lab)}`],
    client: MONGO_ROOT,
  });
  for (const shard of shards) await mongos.admin({ addShard: addressOf(shard), name: shard.name });
  if (series === '8.0') await letPastMongos(shards, 'dbabot');
  const { members: _, ...account } = shards[0].config;
  const byShard = Object.fromEntries(shards.map((shard) => [shard.name, shard.config.members]));
  return { mongos, shards, config: { ...account, shards: byShard } };
}
