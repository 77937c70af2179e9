import { formatAddress } from '../../../adapters/address.js';
import { messageOf } from '../../../adapters/errors.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { readVariables } from '../../../adapters/mysql/settings.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { formatDuration } from '../../../adapters/units.js';
import { should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { RESTORES_SERVICE, type Steps } from '../../kit/steps.js';
import { pollUntil } from '../../kit/wait.js';
import { mysqlAction } from './engine.js';

const NAME = 'the endpoint';
const LIMIT_MS = 60_000;

/** What is wrong, if anything. Each look is a new connection, as an application would make. */
async function faultOf(cluster: MysqlCluster, uuid: string): Promise<string | undefined> {
  const address = cluster.endpoint;
  if (!address) return "this worker's config names no endpoint";
  const members = [{ name: NAME, address, replicationAddress: address, promotable: false }];
  try {
    const found = await Readers.use({ ...cluster, members }, async (readers) =>
      readVariables(await readers.of(NAME), ['server_uuid', 'hostname', 'port']),
    );
    // Behind a proxy, nothing else tells MariaDB, which has no UUID, from MySQL.
    const host = `${found.hostname}:${found.port}`;
    return (found.server_uuid ?? host) === uuid
      ? undefined
      : `${formatAddress(address)} leads to another server, ${host}`;
  } catch (error) {
    return messageOf(error);
  }
}

export async function checkEndpoint(cluster: MysqlCluster, primary: Snapshot): Promise<Check[]> {
  if (!cluster.endpoint) return [];
  const fault = await faultOf(cluster, primary.uuid);
  return [
    should('The endpoint reaches the primary', undefined, !fault, {
      problem: 'The endpoint does not reach the primary',
      expected: primary.name,
      seen: fault ?? '',
      remedy: 'Unless it reaches the new primary afterwards, the run will need attention.',
    }),
  ];
}

export const awaitEndpoint = mysqlAction('await-endpoint', async (args: { primary: string; uuid: string }, context) => {
  let fault: string | undefined;
  const arrives = async (): Promise<boolean> => {
    fault = await faultOf(context.cluster, args.uuid);
    if (fault) context.progress({ text: fault, waiting: true });
    return !fault;
  };
  if (!(await pollUntil(arrives, LIMIT_MS, context.signal)))
    throw new Error(
      `${args.primary} is the primary, but after ${formatDuration(LIMIT_MS)} the endpoint does not reach it: ${fault}`,
    );
  return {
    summary: `The endpoint reaches ${args.primary}.`,
    figures: [{ label: 'Endpoint', text: `reaches ${args.primary}` }],
  };
});

export const verifyEndpoint = ({ endpoint }: MysqlCluster, { name, uuid }: Snapshot): Steps =>
  endpoint && {
    ...awaitEndpoint.call(`Check that ${formatAddress(endpoint)} reaches ${name}`, [], { primary: name, uuid }),
    ...RESTORES_SERVICE,
  };
