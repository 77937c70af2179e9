/** Reads the members of a live cluster from one of them, for `init --from`. It changes nothing. */

import { resolve } from 'node:path';
import type { Address } from '../../adapters/address.js';
import { formatAddress } from '../../adapters/address.js';
import { sentenceOf } from '../../adapters/errors.js';
import type { MongoCluster } from '../../adapters/mongodb/cluster.js';
import { MongoConnections } from '../../adapters/mongodb/connection.js';
import { readServer } from '../../adapters/mongodb/replica-set.js';
import type { MysqlCluster } from '../../adapters/mysql/cluster.js';
import { Readers } from '../../adapters/mysql/connection.js';
import type { Neighbours } from '../../adapters/mysql/neighbours.js';
import { readNeighbours } from '../../adapters/mysql/neighbours.js';
import { Secret } from '../../adapters/secret.js';
import { readCertificates } from '../config/certificates.js';
import { ConfigError, type Problem } from '../config/source.js';
import { parseAddress } from '../config/values.js';

export interface DiscoveryFlags {
  from: string;
  user: string;
  tls: 'verify' | 'required' | 'off';
  ca?: string;
  cert?: string;
  key?: string;
}

export interface Discovered {
  name: string;
  engine: 'mysql' | 'mongodb';
  version: string;
  addresses: string[];
  /** What could not be found out. */
  notes: string[];
}

const PORTS = { mysql: 3306, mongodb: 27017 };

export async function discover(flags: DiscoveryFlags): Promise<Discovered> {
  const [, scheme, rest = ''] = /^(?:(mysql|mongodb):\/\/)?(.*?)\/?$/s.exec(flags.from) ?? [];
  const engine = scheme === 'mongodb' || (!scheme && /:2701[789]$/.test(rest)) ? 'mongodb' : 'mysql';
  const address = parseAddress(rest, PORTS[engine]);
  if (!address)
    throw new Error(
      '--from takes one address, such as db1.example.com:3306 or mongodb://m1.example.com. The login goes into --user and DBABOT_FROM_PASSWORD.',
    );
  const source = {
    resolve: (file: string) => resolve(file),
    error: ([problem]: Problem[]) => new ConfigError(`--${String(problem?.path[0])}: ${problem?.message}`),
  };
  const login = {
    user: flags.user,
    password: new Secret(process.env.DBABOT_FROM_PASSWORD ?? ''),
    tls: flags.tls,
    ...readCertificates(flags, [], source),
  };
  const at = (where: Address): object => ({
    ...login,
    authSource: 'admin',
    members: [{ name: formatAddress(where), address: where }],
  });
  try {
    return await (engine === 'mysql' ? fromMysql : fromMongodb)(address, at);
  } catch (error) {
    throw new Error(`${sentenceOf(error)} Nothing was written. Check --user, DBABOT_FROM_PASSWORD, --tls and --ca.`);
  }
}

/** As much of a cluster as a connection needs. */
type ClusterAt = (address: Address) => object;

async function fromMongodb(address: Address, at: ClusterAt): Promise<Discovered> {
  const server = await MongoConnections.read(at(address) as MongoCluster, (readers) =>
    readServer(readers.of(formatAddress(address))),
  );
  if (server.kind !== 'member')
    throw new Error(
      `Expected a member of a replica set that holds data, but this is ${'what' in server ? server.what : 'an arbiter'}.`,
    );
  const { name, seats, self } = server.view;
  const horizon = self.horizons.indexOf(formatAddress(address));
  const addresses = seats.filter(({ arbiter }) => !arbiter).map(({ host, horizons }) => horizons[horizon] ?? host);
  return { name, engine: 'mongodb', version: server.version, addresses, notes: [] };
}

/** Goes from each server to its source and its replicas. A server's UUID tells whether an address leads to it. */
async function fromMysql(first: Address, at: ClusterAt): Promise<Discovered> {
  const look = (address: Address): Promise<Neighbours> =>
    Readers.use(at(address) as MysqlCluster, (readers) => readers.of(formatAddress(address)).then(readNeighbours));
  const start = await look(first);
  const [found, notes] = [new Map([[start.uuid, { address: first, ...start }]]), new Map<string, string>()];
  for (const { neighbours } of found.values()) {
    for (const { uuid, candidates } of neighbours.filter((neighbour) => !found.has(neighbour.uuid))) {
      const seen = await Promise.all(candidates.map((address) => look(address).catch(() => undefined)));
      const index = seen.findIndex((server) => server?.uuid === uuid);
      const [address, server] = [candidates[index], seen[index]];
      if (address && server) found.set(uuid, { address, ...server });
      else
        notes.set(
          uuid,
          `Server ${uuid} did not answer at ${candidates.map(formatAddress).join(' or ')}. Add it yourself.`,
        );
    }
  }
  return {
    name: 'main',
    engine: 'mysql',
    version: start.version,
    addresses: [...found.values()].map(({ address }) => formatAddress(address)).sort(),
    notes: [...notes].flatMap(([uuid, note]) => (found.has(uuid) ? [] : note)),
  };
}
