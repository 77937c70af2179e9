import type { Lease } from '../../adapters/cluster.js';
import { hasRole as hasMongodbRole } from '../../adapters/mongodb/users.js';
import { hasRole as hasMysqlRole } from '../../adapters/mysql/accounts.js';
import { formatDuration, formatTime } from '../../adapters/units.js';
import { type Grant, nameOfPrincipal } from '../kit/access/grant.js';
import type { Cluster } from '../kit/cluster.js';
import { defineLookup } from '../kit/define.js';
import type { Item } from '../kit/runbook.js';
import { linesIn, list } from '../kit/words.js';
import * as mongodb from '../mongodb/lib/data-account.js';
import * as mysql from '../mysql/lib/data-account.js';

/** On any member that answers. If none does, it may be. */
async function isHeld({ account, role }: Grant, cluster: Cluster): Promise<boolean> {
  const ask = (name: string): Promise<boolean> =>
    cluster.engine === 'mysql'
      ? mysql.withDataReaders(cluster, async (data) => hasMysqlRole(await data.of(name), account, role))
      : mongodb.withDataReaders(cluster, (data) => hasMongodbRole(data.of(name), account, role));
  const answers = await Promise.all(cluster.members.map(({ name }) => ask(name).catch(() => undefined)));
  return answers.includes(true) || !answers.includes(false);
}

function itemOf({ run, args, until, requester, stranded }: Lease): Item {
  const [account, role] = [(args as Grant).account, (args as Grant).role].map(nameOfPrincipal);
  const leftMs = Math.ceil((Date.parse(until) - Date.now()) / 1000) * 1000;
  const time = stranded
    ? 'its run has ended without taking that back, so revoke it by hand'
    : leftMs > 0
      ? `for ${formatDuration(leftMs)} more, until ${formatTime(until)}`
      : `overdue since ${formatTime(until)}, see its card`;
  return {
    key: run,
    text: `${account} has ${role} · ${time} · asked for by ${requester}`,
    data: { run, account, role, until, requester, stranded },
    next: !stranded && leftMs > 0 ? { label: 'Revoke', runbook: 'cancel', run, params: {} } : undefined,
  };
}

export const access = defineLookup({
  name: 'access',
  summary: 'The roles that grant-access has given, and not yet taken back.',
  params: {},
  async look(_, cluster) {
    if (!cluster.readLeases) throw new Error('That is in the audit trail, which cannot be read from here.');
    const open: Lease[] = [];
    for (const lease of await cluster.readLeases())
      if (!lease.stranded || (await isHeld(lease.args as Grant, cluster))) open.push(lease);
    const offered = Object.entries(cluster.access).map(([role, ms]) => `${role} (up to ${formatDuration(ms)})`);
    return {
      title: `Temporary access to ${cluster.name}`,
      items: open.toSorted((a, b) => a.until.localeCompare(b.until)).map(itemOf),
      notes: linesIn([
        open.length === 0 && 'Nobody has any.',
        offered.length > 0
          ? `grant-access can give ${list(offered)}.`
          : `No role can be given, since clusters.${cluster.name}.access lists none.`,
      ]),
    };
  },
});
