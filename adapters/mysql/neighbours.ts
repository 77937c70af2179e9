import type { Address } from '../address.js';
import { queryOne, type Reader } from './connection.js';
import { readChannels } from './replication.js';

export interface Neighbours {
  uuid: string;
  version: string;
  /** Its sources and its replicas, each with the addresses at which it may be. */
  neighbours: { uuid: string; candidates: Address[] }[];
}

export async function readNeighbours(reader: Reader): Promise<Neighbours> {
  const own = await queryOne<Pick<Neighbours, 'uuid' | 'version'>>(
    reader,
    'SELECT @@server_uuid AS uuid, @@version AS version',
  );
  const sources = (await readChannels(reader)).map(({ sourceUuid = '', source }) => ({
    uuid: sourceUuid,
    candidates: [source],
  }));
  // A replica without report_host tells only its port, and its connection only its host.
  const hosts = await reader.query<{ host: string }>(
    "SELECT DISTINCT processlist_host AS host FROM performance_schema.threads WHERE processlist_command LIKE 'Binlog Dump%'",
  );
  const replicas = (await reader.query<{ Host: string; Port: number; Replica_UUID: string }>('SHOW REPLICAS')).map(
    (row) => ({
      uuid: row.Replica_UUID,
      candidates: (row.Host ? [row.Host] : hosts.map(({ host }) => host)).map((host) => ({
        host,
        port: Number(row.Port),
      })),
    }),
  );
  return { ...own, neighbours: [...sources, ...replicas] };
}
