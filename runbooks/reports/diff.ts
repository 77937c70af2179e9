/** `diff`: which members are meant, and their settings side by side. */
import { readParameters } from '../../adapters/mongodb/cache.js';
import { MongoConnections } from '../../adapters/mongodb/connection.js';
import { Readers } from '../../adapters/mysql/connection.js';
import { readAllVariables } from '../../adapters/mysql/settings.js';
import type { Cluster } from '../kit/cluster.js';
import { compare, type Side } from './checkup/drift.js';
import { reportMembers } from './status/index.js';
import type { Diff, Place } from './types.js';

const readSettings = (cluster: Cluster, member: string): Promise<Side['settings']> =>
  cluster.engine === 'mysql'
    ? Readers.use(cluster, async (readers) => readAllVariables(await readers.of(member)))
    : MongoConnections.read(cluster, (readers) => readParameters(readers.of(member)));

async function membersAt(cluster: Cluster, { member }: Place, alone: boolean): Promise<string[]> {
  if (member !== undefined) return [member];
  const { members } = await reportMembers(cluster);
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
