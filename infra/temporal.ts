import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, type TLSConfig } from '@temporalio/client';
import { formatAddress } from '../adapters/address.js';
import type { Config } from './config/load.js';
import { dataFile } from './data-dir.js';
import { connectLazily } from './servers/temporal-connection.js';

export interface TemporalTarget {
  address: string;
  tls?: boolean | TLSConfig;
  apiKey?: string;
}

const ADDRESS_FILE = 'temporal.address';

/** The configured service, or else the local server that `dbabot start` runs for this `dataDir`. */
export function findTemporal(config: Config): TemporalTarget | undefined {
  const { address, ca, client, apiKey } = config.temporal;
  const clientCertPair = client && { crt: Buffer.from(client.cert), key: Buffer.from(client.key.reveal()) };
  const tls =
    ca || client ? { serverRootCACertificate: ca ? Buffer.from(ca) : undefined, clientCertPair } : config.temporal.tls;
  if (address) return { address: formatAddress(address), tls, apiKey: apiKey?.reveal() };
  const file = join(config.dataDir, ADDRESS_FILE);
  return existsSync(file) ? { address: readFileSync(file, 'utf8').trim() } : undefined;
}

/** It connects on first use, so readers of the audit trail do not need Temporal to be up. */
export const temporalClient = (config: Config, target: TemporalTarget): Client =>
  new Client({ connection: connectLazily(target), namespace: config.temporal.namespace });

export async function answers(client: Client): Promise<boolean> {
  const ask = (): Promise<unknown> => client.workflowService.getSystemInfo({});
  return client.withDeadline(Date.now() + 1000, ask).then(
    () => true,
    () => false,
  );
}

export async function startLocalTemporal(config: Config): Promise<{ stop(): Promise<void>; exited: Promise<unknown> }> {
  const running = findTemporal(config);
  if (running && (await answers(temporalClient(config, running)))) {
    throw new Error(`Another "dbabot start" is using ${config.dataDir}. Stop it, or add to it with "dbabot worker".`);
  }
  const { TemporalServer } = await import('./servers/temporal-server.js');
  const server = await TemporalServer.start(config.dataDir, config.temporal.namespace, { eager: true });
  const file = dataFile(config, ADDRESS_FILE);
  writeFileSync(file, `${server.address}\n`);
  return {
    exited: server.exited,
    async stop() {
      rmSync(file, { force: true });
      await server.stop();
    },
  };
}
