/** Asks the members side by side, so that one that hangs is only a note beside the answers of the others. */

import { sentenceOf } from '../../adapters/errors.js';
import { PROMPTLY } from '../../adapters/live-session.js';
import type { MongoCluster } from '../../adapters/mongodb/cluster.js';
import { MongoConnections, type MongoReader } from '../../adapters/mongodb/connection.js';
import type { MysqlCluster } from '../../adapters/mysql/cluster.js';
import { type Reader, Readers } from '../../adapters/mysql/connection.js';
import type { Cluster } from '../kit/cluster.js';
import { param } from '../kit/parameters.js';
import { namesOf } from '../kit/words.js';

export const memberParam = param
  .member('Only this member, which is then given longer to answer. Default: all.')
  .optional();

interface Asking<Answer> {
  mysql(reader: Reader, cluster: MysqlCluster): Promise<Answer>;
  mongodb(reader: MongoReader, cluster: MongoCluster): Promise<Answer>;
}

export async function askMembers<Answer>(
  cluster: Cluster,
  only: string | undefined,
  asking: Asking<Answer>,
): Promise<{ answers: { member: string; answer: Answer }[]; notes: string[] }> {
  const [names, patience] = only ? [[only], {}] : [namesOf(cluster.members), PROMPTLY];
  const ask = (member: string): Promise<Answer> =>
    cluster.engine === 'mysql'
      ? Readers.use(cluster, async (readers) => asking.mysql(await readers.of(member), cluster), patience)
      : MongoConnections.read(cluster, (readers) => asking.mongodb(readers.of(member), cluster), patience);
  const results = await Promise.allSettled(names.map(ask));
  return {
    answers: results.flatMap((result, index) =>
      result.status === 'fulfilled' ? { member: names[index] as string, answer: result.value } : [],
    ),
    notes: results.flatMap((result, index) =>
      result.status === 'rejected' ? `⚠️ ${names[index]} is missing here. ${sentenceOf(result.reason)}` : [],
    ),
  };
}
