/** Mistakes that show only between sections. */

import { type Address, formatAddress } from '../../adapters/address.js';
import { listMembers } from './clusters.js';
import { nameProxies } from './proxysql.js';
import type { ConfigFile } from './schema.js';
import type { KeyPath, Problem } from './source.js';

export const findClashes = (file: ConfigFile): Problem[] => [
  ...findRepeatedAddresses(file),
  ...findManagedTrail(file),
  ...findBackupMistakes(file),
  ...findWatchWithoutChannel(file),
  ...findProxyMistakes(file),
];

function findProxyMistakes({ clusters }: ConfigFile): Problem[] {
  const owners = new Map<string, string>();
  return Object.entries(clusters).flatMap(([name, cluster]): Problem[] => {
    if (cluster.engine !== 'mysql') return [];
    const { topology, proxysql, backups } = cluster;
    const problems: Problem[] = [];
    const refuse = (message: string, ...path: KeyPath): number =>
      problems.push({ path: ['clusters', name, ...path], message });
    if (topology && !proxysql)
      refuse('expected a proxysql section too, which says which node is the writer', 'topology');
    if (topology && backups) refuse('expected none, since dbabot does not back up Galera', 'backups');
    if (!proxysql) return problems;
    const members = Object.keys(cluster.members).map((member) => member.toLowerCase());
    const twin = nameProxies(proxysql.admins, members).find((proxy) => members.includes(proxy));
    if (twin) refuse(`expected no member named ${twin}, which is the name of a proxy`, 'members');
    const addresses = proxysql.admins.map((address) => formatAddress(address).toLowerCase());
    if (new Set(addresses).size < addresses.length) refuse('expected each proxy once', 'proxysql', 'admins');
    for (const key of ['writers', 'readers'] as const) {
      const places = [...new Set(addresses)].map((address) => `${address} ${proxysql[key]}`);
      const owner = places.map((place) => owners.get(place)).find((other) => other && other !== name);
      if (owner) refuse(`expected a hostgroup of its own, but ${owner} has the same on that proxy`, 'proxysql', key);
      for (const place of places) owners.set(place, name);
    }
    return problems;
  });
}

const findWatchWithoutChannel = ({ watch, clusters }: ConfigFile): Problem[] =>
  Object.entries(clusters).flatMap(([name, { watch: own }]) =>
    own && own.enabled !== false && !own.channel && !watch
      ? {
          path: ['clusters', name, 'watch'],
          message: 'expected a channel, since there is no watch at the top of the file',
        }
      : [],
  );

/** One server under two names could be changed by two runs at once, each holding its own cluster's lock. */
function findRepeatedAddresses({ clusters }: ConfigFile): Problem[] {
  const owners = new Map<string, string>();
  return Object.entries(clusters).flatMap(([cluster, section]) =>
    listMembers(section).flatMap(({ name, address, path }) => {
      const key = formatAddress(address).toLowerCase();
      const owner = owners.get(key);
      owners.set(key, owner ?? `${name} of ${cluster}`);
      const message = `expected an address of its own, but ${owner} has the same`;
      return owner ? [{ path: ['clusters', cluster, ...path], message }] : [];
    }),
  );
}

/** A cut-over would fence the very trail that has to record it. */
function findManagedTrail({ audit, clusters }: ConfigFile): Problem[] {
  const isTrail = (address?: Address): boolean =>
    Boolean(
      address && audit && formatAddress(address).toLowerCase() === formatAddress(audit.url.address).toLowerCase(),
    );
  return Object.entries(clusters).flatMap(([name, cluster]) => {
    if (cluster.engine !== 'mysql') return [];
    const addresses = Object.values(cluster.members).flatMap((member) => [member.address, member.replicationAddress]);
    const message = `expected a server that dbabot does not manage, but this address belongs to ${name}`;
    return [...addresses, cluster.endpoint].some(isTrail) ? [{ path: ['audit', 'url'], message }] : [];
  });
}

function findBackupMistakes({ backups, clusters }: ConfigFile): Problem[] {
  return Object.entries(clusters).flatMap(([name, cluster]) => {
    const at = (...path: KeyPath): KeyPath => ['clusters', name, ...path];
    if (!backups && (cluster.backups || cluster.hooks.backup)) {
      const message = 'expected a backups section at the top of the file too, with the folder or the bucket';
      return [{ path: cluster.backups ? at('backups') : at('hooks', 'backup'), message }];
    }
    const [member, names] = [cluster.backups?.member, listMembers(cluster).map((each) => each.name)];
    if (member === undefined || names.includes(member)) return [];
    return [{ path: at('backups', 'member'), message: `expected one of: ${names.join(', ')}` }];
  });
}
