import { formatAddress } from '../../../../adapters/address.js';
import { messageOf } from '../../../../adapters/errors.js';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import { type Findings, must, should } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import { list } from '../../../kit/words.js';
import { isSilence } from '../set/unreadable.js';
import { proxysqlOf } from './routes.js';
import { describeView, describeWrites, proxiesOf, readViews, type View, type Views } from './views.js';

export const ANSWERS = 'The proxy can be read';
export const AGREES = 'The proxy sends writes to the primary';

export interface Expecting {
  without?: string[];
  /** Where writes should go. Absent if that is what the run is to settle. */
  primary?: string;
}

/** For a plan whose steps change the proxies. */
export async function surveyProxies(readers: Readers, { without = [], primary }: Expecting): Promise<Findings> {
  const { cluster } = readers;
  if (!cluster.proxysql) return { checks: [], facts: {} };
  const [{ views, unreadable }, { admins, writers, readers: readerGroup }] = [
    await readViews(readers),
    cluster.proxysql,
  ];
  const takesPart = ({ name }: { name: string }): boolean => !without.includes(name);
  const checks = [
    ...unreadable.filter(takesPart).map(explainUnreadProxy),
    ...views.filter(takesPart).flatMap((view) => checkProxy(view, primary)),
    ...proxiesOf(cluster)
      .filter((name) => without.includes(name))
      .map((name) => checkLeftOut(name, views, cluster.topology === 'galera')),
  ];
  const addresses = admins.filter(takesPart).map(({ name, address }) => `${name} at ${formatAddress(address)}`);
  return { checks, facts: { proxies: `${list(addresses) || 'none'}, with hostgroups ${writers} and ${readerGroup}` } };
}

export const explainUnreadProxy = ({ name, error }: Views['unreadable'][number]): Check =>
  must(ANSWERS, name, false, {
    problem: 'The proxy cannot be read',
    expected: 'an answer from its admin port',
    seen: messageOf(error),
    remedy: isSilence(error)
      ? `Bring it back, or leave it out with without=${name}.`
      : "Correct proxysql in dbabot's config. Its user has to be in admin-admin_credentials, and cannot be admin unless the worker is on its host. ProxySQL's own certificate passes only tls: required.",
  });

/** Nothing fences a Galera node, so a proxy that went on writing to it would make two writers. */
function checkLeftOut(name: string, views: View[], isGalera: boolean): Check {
  const view = views.find((each) => each.name === name);
  return (view && isGalera ? must : should)('Left out', name, false, {
    problem: 'A proxy that is up is left out',
    expected: 'every proxy to take part',
    seen: view ? `it is up, and ${describeWrites(view.routes)}` : 'it cannot be read, and is left out with without=',
    remedy: 'Nothing is changed on it, so its clients may get errors. Run pin-writer before it takes traffic again.',
  });
}

export function checkProxy(view: View, primary?: string): Check[] {
  const { name, routes, settings } = view;
  const { admins } = proxysqlOf(routes.cluster);
  const strangers = routes.writerRows.filter((row) => !routes.memberAt(row)).map((row) => routes.nameAt(row));
  const checks = [
    must('The proxy takes edits', name, !settings.readOnly, {
      problem: 'The proxy takes no edits',
      expected: 'admin-read_only=false',
      seen: 'admin-read_only=true',
      remedy: 'Run PROXYSQL READWRITE on it.',
    }),
    must('Every node of its ProxySQL Cluster is in the config', name, settings.peers <= admins.length, {
      problem: 'A node of its ProxySQL Cluster is missing from the config',
      expected: `${settings.peers} under proxysql.admins`,
      seen: `${admins.length}`,
      remedy: 'List them all. A node that learns of a hold from its peers is seconds late, and saves it to disk.',
    }),
    must('Its writers are members', name, strangers.length === 0, {
      problem: 'The proxy has writers that are not members',
      expected: `only members in hostgroup ${routes.hostgroups.writers}`,
      seen: list(strangers),
      remedy:
        "Correct proxysql.writers in dbabot's config, or give each member the proxyAddress that ProxySQL has for it.",
    }),
    checkHostgroups(view),
  ];
  if (!primary) return checks;
  const finding = { expected: primary, seen: `it ${describeView(view)}`, remedy: 'Run pin-writer.' };
  return [
    ...checks,
    must(AGREES, name, routes.isSettledOn(primary), {
      problem: 'The proxy does not send writes to the primary alone',
      ...finding,
    }),
  ];
}

function checkHostgroups({ name, routes }: View): Check {
  const { cluster, galera, hostgroups, tables } = routes;
  const title = 'Its hostgroups are those of the config';
  if (cluster.topology === 'galera')
    return must(title, name, galera?.max_writers === 1 && galera.reader_hostgroup === hostgroups.readers, {
      problem: 'Its hostgroups differ from the config',
      expected: `a row of mysql_galera_hostgroups for ${hostgroups.writers} and ${hostgroups.readers}, with max_writers=1`,
      seen: galera ? `readers in ${galera.reader_hostgroup}, and max_writers=${galera.max_writers}` : 'none',
      remedy: "Correct that row, or proxysql in dbabot's config.",
    });
  const monitored = tables.mysql_replication_hostgroups.find((group) => group.writer_hostgroup === hostgroups.writers);
  return must(title, name, !galera && (monitored?.reader_hostgroup ?? hostgroups.readers) === hostgroups.readers, {
    problem: 'Its hostgroups differ from the config',
    expected: `readers in ${hostgroups.readers}`,
    seen: galera ? 'the hostgroups of a Galera cluster' : `readers in ${monitored?.reader_hostgroup}`,
    remedy: "Correct proxysql in dbabot's config.",
  });
}
