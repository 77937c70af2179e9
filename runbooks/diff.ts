/** `diff`: which members are meant, and their settings side by side. */
import { readParameters } from '../adapters/mongodb/cache.js';
import { MongoConnections } from '../adapters/mongodb/connection.js';
import { Readers } from '../adapters/mysql/connection.js';
import { readAllVariables } from '../adapters/mysql/settings.js';
import type { Diff, Place } from '../workflows/contract.js';
import { compare, type Side } from './drift.js';
import { type ClusterInfo, pick, pickCluster, UsageError } from './resolve.js';
import type { Cluster } from './runbook.js';
import { reportStatus } from './status.js';

export const DIFF_USAGE = 'diff <cluster>[/member] [<cluster>[/member]]';

/** A cluster on its own is all its members. Beside another, it is its primary. */
export function resolvePlaces(words: string[], clusters: ClusterInfo[]): Place[] {
  const at = (typed: string | undefined, member?: string): Place => {
    const { name, members } = pickCluster(typed, clusters, DIFF_USAGE);
    return {
      cluster: name,
      member: member === undefined ? undefined : pick(`member of ${name} named`, member, members, DIFF_USAGE),
    };
  };
  const [first, second, third, extra] = words;
  if (extra !== undefined) throw new UsageError(`"${extra}" does not belong in this command.`, DIFF_USAGE);
  if (third !== undefined) return [at(first, second), at(first, third)];
  const place = (typed?: string): Place =>
    at(typed?.split('/')[0], typed?.includes('/') ? typed.slice(typed.indexOf('/') + 1) : undefined);
  const one = place(first);
  if (second === undefined) return one.member === undefined ? [one] : [{ cluster: one.cluster }, one];
  const isCluster = second.includes('/') || clusters.some(({ name }) => name.toLowerCase() === second.toLowerCase());
  const places = [one, isCluster ? place(second) : at(one.cluster, second)];
  if (new Set(places.map(({ cluster }) => pickCluster(cluster, clusters, DIFF_USAGE).engine)).size > 1)
    throw new UsageError('Those two are of different engines.', DIFF_USAGE);
  return places;
}

const readSettings = (cluster: Cluster, member: string): Promise<Side['settings']> =>
  cluster.engine === 'mysql'
    ? Readers.use(cluster, async (readers) => readAllVariables(await readers.of(member)))
    : MongoConnections.read(cluster, (readers) => readParameters(readers.of(member)));

async function membersAt(cluster: Cluster, { member }: Place, alone: boolean): Promise<string[]> {
  if (member !== undefined) return [member];
  const { members } = await reportStatus(cluster);
  if (alone) return members.filter(({ role }) => role !== 'arbiter').map(({ name }) => name);
  const primary = members.find(({ role }) => role === 'primary');
  if (!primary)
    throw new Error(
      `${cluster.name} has no primary to compare. Name a member, as in ${cluster.name}/${members[0]?.name}.`,
    );
  return [primary.name];
}

export async function diff(places: Place[], clusterNamed: (name: string) => Promise<Cluster>): Promise<Diff> {
  const sides: Side[] = [];
  let engine: Cluster['engine'] = 'mysql';
  for (const place of places) {
    const cluster = await clusterNamed(place.cluster);
    engine = cluster.engine;
    for (const member of await membersAt(cluster, place, places.length === 1))
      sides.push({ name: `${cluster.name}/${member}`, settings: await readSettings(cluster, member) });
  }
  return { sides: sides.map(({ name }) => name), differences: compare(engine, sides) };
}
