import { PROMPTLY } from '../../../adapters/live-session.js';
import { ERRNO, hasErrno, Readers } from '../../../adapters/mysql/connection.js';
import { readProcesslist, readSession } from '../../../adapters/mysql/processlist.js';
import { kill } from '../../../adapters/mysql/sessions.js';
import { defineKill } from '../../kit/sessions/define-kill.js';
import { type KillArgs, killListed } from '../../kit/sessions/kill-listed.js';
import { writableBeside } from '../lib/actions/roles.js';
import { mysql, mysqlAction } from '../lib/engine.js';
import { topologyIn } from '../lib/topology/index.js';

const killSessions = mysqlAction('kill', async (args: KillArgs, context) => {
  const [{ cluster }, [member]] = [context, await context.lock(args.member)];
  const isDenied = (error: unknown): false | Promise<never> =>
    hasErrno(error, ERRNO.mayNotKill, ERRNO.privilegeNeeded) ? false : Promise.reject(error);
  return killListed(
    args,
    {
      readAll: () => readProcesslist(member, cluster),
      find: ({ id }) => readSession(member, cluster, id),
      kill: ({ id }) =>
        kill(member, args.what === 'query' ? 'QUERY' : 'CONNECTION', Number(id)).then(() => true, isDenied),
    },
    context,
  );
});

async function findPrimaries(readers: Readers): Promise<string[]> {
  const { peers } = topologyIn(readers.cluster);
  return peers ? [(await peers.findWriter(readers)) ?? []].flat() : writableBeside('', readers);
}

export const mysqlKill = defineKill(mysql, {
  findPrimaries: (cluster) => Readers.use(cluster, findPrimaries, PROMPTLY),
  read: async (member, readers) => readProcesslist(await readers.of(member), readers.cluster),
  kill: killSessions,
});
