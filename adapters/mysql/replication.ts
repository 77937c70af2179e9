import type { Address } from '../address.js';
import type { Account } from '../cluster.js';
import type { ApplierFailure } from './applier-failure.js';
import { readApplierFailure } from './applier-failure.js';
import type { CertificateFiles } from './cluster.js';
import type { Changer, Reader, Value } from './connection.js';

export const MAX_REPLICATION_PASSWORD_BYTES = 32;

export interface Channel {
  name: string;
  source: Address;
  /** Of the server that the receiver last connected to, which lags behind a change of address. */
  sourceUuid: string;
  receiver: 'running' | 'connecting' | 'stopped';
  applier: 'running' | 'stopped';
  lagSeconds: number | null;
  delaySeconds: number;
  autoPosition: boolean;
  tls: boolean;
  filters: string[];
  receiverError?: string;
  receiverErrno?: number;
  applierError?: string;
  applierFailure?: ApplierFailure;
}

type Row = Record<string, string | number | null>;

const FILTERS = ['Do_DB', 'Ignore_DB', 'Do_Table', 'Ignore_Table', 'Wild_Do_Table', 'Wild_Ignore_Table', 'Rewrite_DB'];
/** Stopping a receiver or an applier waits for the network or for a transaction. */
const STOP_TIMEOUT_MS = 30_000;
/** An applier that is told to stop waits this long for the rest of a transaction, as when its source died in one. */
const UNFINISHED_TRANSACTION_MS = 60_000;

export async function readChannels(reader: Reader): Promise<Channel[]> {
  const channels: Channel[] = [];
  for (const row of await reader.query<Row>('SHOW REPLICA STATUS')) {
    const general = { errno: Number(row.Last_SQL_Errno), message: String(row.Last_SQL_Error) };
    const failure = general.errno ? await readApplierFailure(reader, String(row.Channel_Name), general) : undefined;
    channels.push({ ...channelOf(row), applierError: failure?.text, applierFailure: failure });
  }
  return channels;
}

function channelOf(row: Row): Channel {
  return {
    name: String(row.Channel_Name),
    source: { host: String(row.Source_Host), port: Number(row.Source_Port) },
    sourceUuid: String(row.Source_UUID),
    receiver: ({ Yes: 'running', No: 'stopped' } as const)[String(row.Replica_IO_Running)] ?? 'connecting',
    applier: row.Replica_SQL_Running === 'Yes' ? 'running' : 'stopped',
    lagSeconds: row.Seconds_Behind_Source === null ? null : Number(row.Seconds_Behind_Source),
    delaySeconds: Number(row.SQL_Delay),
    autoPosition: Number(row.Auto_Position) === 1,
    tls: row.Source_SSL_Allowed === 'Yes',
    filters: [...FILTERS, 'Ignore_Server_Ids']
      .filter((filter) => row[`Replicate_${filter}`])
      .map((filter) => `replicate_${filter.toLowerCase()}=${row[`Replicate_${filter}`]}`),
    receiverError: row.Last_IO_Errno ? `${row.Last_IO_Error} (error ${row.Last_IO_Errno})` : undefined,
    receiverErrno: Number(row.Last_IO_Errno) || undefined,
  };
}

export type ChannelOptions = Record<string, Value>;

const TEXT_OPTIONS = {
  SOURCE_SSL_CA: 'SSL_CA_FILE',
  SOURCE_SSL_CAPATH: 'SSL_CA_PATH',
  SOURCE_SSL_CERT: 'SSL_CERTIFICATE',
  SOURCE_SSL_KEY: 'SSL_KEY',
  SOURCE_SSL_CIPHER: 'SSL_CIPHER',
  SOURCE_SSL_CRL: 'SSL_CRL_FILE',
  SOURCE_SSL_CRLPATH: 'SSL_CRL_PATH',
  SOURCE_TLS_VERSION: 'TLS_VERSION',
  SOURCE_TLS_CIPHERSUITES: 'TLS_CIPHERSUITES',
  SOURCE_COMPRESSION_ALGORITHMS: 'COMPRESSION_ALGORITHM',
};

/** How a member's channel connects and applies, without what belongs to one host: its address, account and delay. */
export async function readChannelOptions(reader: Reader, channel: string): Promise<ChannelOptions> {
  const [row] = await reader.query<Row>(
    `SELECT * FROM performance_schema.replication_connection_configuration
     JOIN performance_schema.replication_applier_configuration USING (channel_name) WHERE channel_name = ?`,
    [channel],
  );
  if (!row) throw new Error(`${reader.member} has no replication channel "${channel}".`);
  const flag = (column: string): number => Number(row[column] === 'YES');
  const texts = Object.entries(TEXT_OPTIONS).filter(([, column]) => row[column]);
  const [, user, host = ''] = /^'(.*)'@'(.*)'$/.exec(String(row.PRIVILEGE_CHECKS_USER)) ?? [];
  return {
    SOURCE_SSL: flag('SSL_ALLOWED'),
    SOURCE_SSL_VERIFY_SERVER_CERT: flag('SSL_VERIFY_SERVER_CERTIFICATE'),
    ...Object.fromEntries(texts.map(([option, column]) => [option, String(row[column])])),
    ...keyExchange(flag('SSL_ALLOWED') === 1),
    SOURCE_CONNECT_RETRY: Number(row.CONNECTION_RETRY_INTERVAL),
    SOURCE_RETRY_COUNT: Number(row.CONNECTION_RETRY_COUNT),
    SOURCE_HEARTBEAT_PERIOD: Number(row.HEARTBEAT_INTERVAL),
    REQUIRE_ROW_FORMAT: flag('REQUIRE_ROW_FORMAT'),
    ...(user && { PRIVILEGE_CHECKS_USER: [user, host] }),
  };
}

/** Without TLS, caching_sha2_password needs the source's key as soon as the source's login cache is cold. */
const keyExchange = (tls: boolean): ChannelOptions => (tls ? {} : { GET_SOURCE_PUBLIC_KEY: 1 });

async function changeSource(member: Changer, channel: string, options: ChannelOptions): Promise<void> {
  // A pair of values is an account: 'user'@'host'.
  const clauses = Object.entries(options).map(([name, value]) => `${name} = ${Array.isArray(value) ? '?@?' : '?'}`);
  const values = Object.values(options).flat();
  await member.change(`CHANGE REPLICATION SOURCE TO ${clauses.join(', ')} FOR CHANNEL ?`, [...values, channel]);
}

export async function createChannel(
  member: Changer,
  channel: {
    name: string;
    source: Address;
    account: Account & { certificate?: CertificateFiles };
    options: ChannelOptions;
  },
): Promise<void> {
  const { certificate } = channel.account;
  await changeSource(member, channel.name, {
    SOURCE_HOST: channel.source.host,
    SOURCE_PORT: channel.source.port,
    SOURCE_USER: channel.account.user,
    SOURCE_PASSWORD: channel.account.password,
    SOURCE_AUTO_POSITION: 1,
    ...channel.options,
    ...(certificate && { SOURCE_SSL: 1, SOURCE_SSL_CERT: certificate.certFile, SOURCE_SSL_KEY: certificate.keyFile }),
  });
}

/** The receiver has to be stopped. If the applier is stopped too, MySQL discards the relay log. */
export const changeAddress = (member: Changer, channel: Channel, source: Address): Promise<void> =>
  changeSource(member, channel.name, {
    SOURCE_HOST: source.host,
    SOURCE_PORT: source.port,
    ...keyExchange(channel.tls),
  });

export const stopReceiver = (member: Changer, channel: string): Promise<void> =>
  member.change('STOP REPLICA IO_THREAD FOR CHANNEL ?', [channel], STOP_TIMEOUT_MS);

export const startReceiver = (member: Changer, channel: string): Promise<void> =>
  member.change('START REPLICA IO_THREAD FOR CHANNEL ?', [channel]);

export const stopApplier = (member: Changer, channel: string): Promise<void> =>
  member.change('STOP REPLICA SQL_THREAD FOR CHANNEL ?', [channel], STOP_TIMEOUT_MS);

export const startApplier = (member: Changer, channel: string): Promise<void> =>
  member.change('START REPLICA SQL_THREAD FOR CHANNEL ?', [channel]);

export const stopChannel = (member: Changer, channel: string): Promise<void> =>
  member.change('STOP REPLICA FOR CHANNEL ?', [channel], UNFINISHED_TRANSACTION_MS + STOP_TIMEOUT_MS);

/** It discards the relay log. */
export async function removeChannel(member: Changer, channel: string): Promise<void> {
  if (!(await readChannels(member)).some(({ name }) => name === channel)) return;
  await stopChannel(member, channel);
  await member.change('RESET REPLICA ALL FOR CHANNEL ?', [channel], STOP_TIMEOUT_MS);
}

/** Whether the receiver is past its handshake. It counts as running before the source has accepted its position. */
export async function isReceiving(reader: Reader, channel: string): Promise<boolean> {
  const [row] = await reader.query<Row>('SHOW REPLICA STATUS FOR CHANNEL ?', [channel]);
  return row?.Replica_IO_Running === 'Yes' && row.Source_Log_File !== '';
}

/** The hosts that read this member's binary log: replicas, but also backup and change-capture programs. */
export async function readBinlogReaders(reader: Reader): Promise<string[]> {
  const rows = await reader.query<{ client: string }>(
    `SELECT CONCAT(processlist_user, '@', processlist_host) AS client FROM performance_schema.threads
     WHERE processlist_command LIKE 'Binlog Dump%'`,
  );
  return rows.map(({ client }) => client);
}
