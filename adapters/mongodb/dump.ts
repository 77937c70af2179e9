import { mkdir, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { MongoClient } from 'mongodb';
import { formatAddress } from '../address.js';
import { memberOf } from '../cluster.js';
import { FILE_PATHS, type Invocation } from '../program.js';
import type { Scratch, ScratchServer } from '../scratch.js';
import { isListening } from '../scratch.js';
import { Secret } from '../secret.js';
import type { Bytes } from '../streams.js';
import { feed, findTool, outputOf } from '../tools.js';
import type { MongoCluster } from './cluster.js';
import type { MongoReader } from './connection.js';
import { timestampOf } from './oplog.js';

/** A member, or a scratch server. */
export type Server = { cluster: MongoCluster } & ({ member: string } | { socket: string });

async function client(program: string, server: Server, args: string[]): Promise<Invocation> {
  const { data, authSource, tls, ca, client: certificate } = server.cluster;
  // Given in the URI instead, the timeout makes the programs wait for ever for a server that is gone.
  const command = [await findTool(server.cluster, program), '--serverSelectionTimeout=10', ...args];
  if ('socket' in server) {
    // The programs turn a socket's path into lower case, so they are given none.
    const uri = `mongodb://.%2F${basename(server.socket)}`;
    return { command: [...command, `--uri=${uri}`], cwd: dirname(server.socket), secrets: [] };
  }
  const address = formatAddress(memberOf(server.cluster, server.member).address);
  const transport = {
    verify: ['--ssl', ...(ca ? [`--sslCAFile=${FILE_PATHS[1]}`] : [])],
    required: ['--ssl', '--tlsInsecure'],
    off: [],
  };
  const login = data.byCertificate
    ? ['--authenticationMechanism=MONGODB-X509', '--authenticationDatabase=$external']
    : [`--username=${data.user}`, `--authenticationDatabase=${authSource}`, `--config=${FILE_PATHS[0]}`];
  const pem = certificate ? `${certificate.cert}\n${certificate.key.reveal()}` : '';
  return {
    command: [
      ...command,
      // The program must never choose another member for us.
      `--uri=mongodb://${address}/?directConnection=true`,
      ...login,
      ...(certificate ? [`--sslPEMKeyFile=${FILE_PATHS[2]}`] : []),
      ...transport[tls],
    ],
    files: [new Secret(JSON.stringify({ password: data.password.reveal() })), new Secret(ca ?? ''), new Secret(pem)],
    secrets: [data.password],
  };
}

/** The oplog makes a dump consistent although the server is written to. */
export async function* dump(
  server: Server,
  what: 'all, with the oplog' | 'all' | { db: string },
  signal: AbortSignal,
): Bytes {
  const args =
    typeof what === 'object'
      ? [`--db=${what.db}`]
      : what === 'all'
        ? []
        : ['--oplog', '--readPreference=secondaryPreferred'];
  yield* outputOf(await client('mongodump', server, ['--archive', ...args]), signal);
}

/** The program replays an oplog only with all of the archive, and only under the original names. */
export async function load(
  server: Server,
  what: 'all, with the oplog' | { db: string; as: string },
  archive: Bytes,
  signal: AbortSignal,
): Promise<void> {
  const all = (db: string): string => `${db.replaceAll('*', '\\*')}.*`;
  const args =
    typeof what === 'string'
      ? // A document that was deleted and inserted again can be in the archive twice. The oplog settles which stands.
        ['--oplogReplay']
      : [
          `--nsInclude=${all(what.db)}`,
          `--nsFrom=${all(what.db)}`,
          `--nsTo=${all(what.as)}`,
          '--writeConcern=majority',
          '--stopOnError',
        ];
  // Documents that were there before a validator was are data all the same.
  await feed(
    await client('mongorestore', server, ['--archive', ...args, '--bypassDocumentValidation']),
    archive,
    signal,
  );
}

/** Accounts, sessions and the like belong to the set. A transaction is logged under admin.$cmd. */
const NOT_OF_DATA = '^(config|local)\\.|^admin\\.(?!\\$cmd)';

/** Applies a part of a member's oplog to a scratch server. */
export async function replayOplog(
  source: Server,
  { after, through }: { after: string; through: string },
  { folder, socket, signal }: Scratch,
): Promise<void> {
  const ns = { $not: { $regularExpression: { pattern: NOT_OF_DATA, options: '' } } };
  const query = JSON.stringify({ ts: { $gt: timestampOf(after), $lte: timestampOf(through) }, ns });
  const reading = await client('mongodump', source, [
    '--db=local',
    '--collection=oplog.rs',
    `--query=${query}`,
    '--out=-',
  ]);
  const entries = join(folder, 'entries');
  await mkdir(entries);
  await writeFile(join(entries, 'oplog.bson'), outputOf(reading, signal));
  const args = ['--oplogReplay', '--bypassDocumentValidation', `--dir=${entries}`];
  await feed(await client('mongorestore', { cluster: source.cluster, socket }, args), Readable.from([]), signal);
}

/** Those that this account has asked for in the database. */
export async function readIndexBuilds(
  reader: MongoReader,
  db: string,
): Promise<{ collection: string; indexNames: string[] }[]> {
  const stages = [
    { $currentOp: {} },
    { $match: { 'command.$db': db, 'command.createIndexes': { $exists: true } } },
    { $project: { collection: '$command.createIndexes', indexNames: '$command.indexes.name' } },
  ];
  return reader.readAll('admin', { aggregate: 1, pipeline: stages });
}

/** Whether a mongorestore is connected with the same account. */
export async function isRestoring(reader: MongoReader): Promise<boolean> {
  const stages = [{ $currentOp: { idleConnections: true } }, { $match: { appName: 'mongorestore' } }];
  return (await reader.readAll('admin', { aggregate: 1, pipeline: stages })).length > 0;
}

export async function scratchMongo(cluster: MongoCluster): Promise<ScratchServer<true>> {
  const program = await findTool(cluster, 'mongod');
  return {
    command: ({ folder, socket }) => [
      program,
      `--dbpath=${folder}`,
      `--bind_ip=${socket}`,
      '--nounixsocket',
      '--quiet',
      '--wiredTigerCacheSizeGB=0.5',
      // It would delete documents by today's date.
      '--setParameter=ttlMonitorEnabled=false',
      '--setParameter=diagnosticDataCollectionEnabled=false',
    ],
    connect: isListening,
  };
}

/** By collection, the documents that a scratch server has in a database. */
export async function countOnScratch(socket: string, db: string): Promise<[string, number][]> {
  const client = new MongoClient(`mongodb://${encodeURIComponent(socket)}`);
  try {
    const collections = await client.db(db).listCollections({ type: 'collection' }, { nameOnly: true }).toArray();
    const names = collections.map(({ name }) => name).filter((name) => !name.startsWith('system.'));
    return await Promise.all(
      names
        .sort()
        .map(
          async (name): Promise<[string, number]> => [
            name,
            await client.db(db).collection(name).estimatedDocumentCount(),
          ],
        ),
    );
  } finally {
    await client.close();
  }
}
