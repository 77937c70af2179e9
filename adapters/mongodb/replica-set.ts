import type { Timestamp } from 'mongodb';
import { within } from '../timeout.js';
import { isOlder } from '../version.js';
import { CODE, hasCode, type MongoChanger, type MongoReader } from './connection.js';
import { writtenAfter } from './oplog.js';

/** Older servers block a whole database while they compact. */
const OLDEST_SUPPORTED = '4.4.0';
/** Unlike the set's status, a read of the oplog queues on an overloaded primary. */
const OPLOG_READ_MS = 1000;

/** A member as its set knows it. */
export interface Seat {
  /** The address in the set's own config, which need not be the one that dbabot uses. */
  host: string;
  /** Its names to the outside, in a set with split horizons. */
  horizons: string[];
  /** Such as PRIMARY, SECONDARY, ARBITER, RECOVERING or DOWN. */
  state: string;
  arbiter: boolean;
  hidden: boolean;
  buildsIndexes?: boolean;
  priority: number;
  votes: number;
  delayMs: number;
  /** Behind the primary, including any delay. Unknown without a primary. */
  lagMs?: number;
}

/** A replica set as one of its members sees it. What it knows of the others is up to a heartbeat old. */
export interface SetView {
  name: string;
  id: string;
  seats: Seat[];
  self: Seat;
  primary?: Seat;
  voteMajority: number;
  writeMajority: number;
  electionTimeoutMs: number;
  /** When the newest write that a majority has was made, in epoch milliseconds. */
  committedAt: number;
}

interface MemberStatus {
  _id: number;
  health: number;
  stateStr: string;
  optime?: { ts: Timestamp };
  optimeDate?: Date;
  self?: boolean;
}

interface Status {
  set: string;
  date: Date;
  majorityVoteCount: number;
  writeMajorityCount: number;
  optimes?: { lastCommittedWallTime?: Date };
  members: MemberStatus[];
}

interface Config {
  settings: { replicaSetId: unknown; electionTimeoutMillis: number };
  members: {
    _id: number;
    host: string;
    horizons?: Record<string, string>;
    arbiterOnly: boolean;
    buildIndexes: boolean;
    hidden: boolean;
    priority: number;
    votes: number;
    secondaryDelaySecs?: number;
    slaveDelay?: number;
  }[];
}

/**
 * The gap between two members' last writes includes the time for which the set was idle. The primary can tell better:
 * a member is no further behind than the oldest write that it lacks is old.
 */
async function readLag(reader: MongoReader, status: Status, member?: MemberStatus): Promise<number | undefined> {
  const primary = status.members.find(({ stateStr }) => stateStr === 'PRIMARY');
  if (!primary?.optimeDate || !member?.health || !member.optimeDate) return undefined;
  const gapMs = Math.max(0, primary.optimeDate.getTime() - member.optimeDate.getTime());
  // Optimes count whole seconds, so a gap of one says nothing.
  if (gapMs <= 1000 || !primary.self || !member.optime) return gapMs;
  const lacksSince = await within(OPLOG_READ_MS, writtenAfter(reader, member.optime.ts, OPLOG_READ_MS)).catch(
    () => undefined,
  );
  if (!lacksSince) return gapMs;
  const seconds = Math.floor((status.date.getTime() - lacksSince.getTime()) / 1000);
  return Math.min(gapMs, Math.max(0, seconds) * 1000);
}

/** From the set's config, since `hello` leaves out hidden and delayed members. */
export async function readSetView(reader: MongoReader): Promise<SetView> {
  const status = await reader.read<Status>('admin', { replSetGetStatus: 1 });
  const { config } = await reader.read<{ config: Config }>('admin', { replSetGetConfig: 1 });
  const statuses = config.members.map((entry) => status.members.find(({ _id }) => _id === entry._id));
  const lags = await Promise.all(statuses.map((seen) => readLag(reader, status, seen)));
  let self: Seat | undefined;
  const seats = config.members.map((entry, index) => {
    const seen = statuses[index];
    const seat: Seat = {
      host: entry.host,
      horizons: Object.values(entry.horizons ?? {}),
      state: seen?.health ? seen.stateStr : 'DOWN',
      arbiter: entry.arbiterOnly,
      hidden: entry.hidden,
      buildsIndexes: entry.buildIndexes,
      priority: entry.priority,
      votes: entry.votes,
      delayMs: Number(entry.secondaryDelaySecs ?? entry.slaveDelay ?? 0) * 1000,
      lagMs: lags[index],
    };
    if (seen?.self) self = seat;
    return seat;
  });
  if (!self) throw new Error(`${reader.member} is not in the config of ${status.set}.`);
  return {
    name: status.set,
    id: String(config.settings.replicaSetId),
    seats,
    self,
    // A member knows its own state first-hand, and a former primary's only by an old heartbeat.
    primary: [self, ...seats].find(({ state }) => state === 'PRIMARY'),
    committedAt: status.optimes?.lastCommittedWallTime?.getTime() ?? 0,
    voteMajority: status.majorityVoteCount,
    writeMajority: status.writeMajorityCount,
    electionTimeoutMs: config.settings.electionTimeoutMillis,
  };
}

export type Server =
  | { kind: 'member'; host: string; version: string; view: SetView }
  | { kind: 'arbiter'; host: string }
  | { kind: 'unsupported'; what: string };

/** An arbiter has no accounts, so it can be asked only who it is. */
export async function readServer(reader: MongoReader): Promise<Server> {
  const hello = await reader.read<{ msg?: string; setName?: string; me: string; arbiterOnly?: boolean }>('admin', {
    isMaster: 1,
  });
  if (hello.msg === 'isdbgrid') return { kind: 'unsupported', what: 'a mongos' };
  if (!hello.setName) return { kind: 'unsupported', what: 'a server that is in no replica set' };
  if (hello.arbiterOnly) return { kind: 'arbiter', host: hello.me };
  const { version, storageEngine } = await reader.read<{ version: string; storageEngine?: { name: string } }>('admin', {
    serverStatus: 1,
    metrics: 0,
    wiredTiger: 0,
  });
  if (isOlder(version, OLDEST_SUPPORTED)) return { kind: 'unsupported', what: `MongoDB ${version}` };
  if (storageEngine?.name !== 'wiredTiger')
    return { kind: 'unsupported', what: `a server with the ${storageEngine?.name} storage engine` };
  const view = await readSetView(reader);
  // Not `hello.me`, which under split horizons is the name by which the client came.
  return { kind: 'member', host: view.self.host, version, view };
}

/** The replica sets of the shards that this member has heard of. Empty unless it belongs to a sharded cluster. */
export async function readShardNames(reader: MongoReader): Promise<string[]> {
  const { sharding } = await reader.read<{ sharding?: object }>('admin', {
    serverStatus: 1,
    metrics: 0,
    wiredTiger: 0,
  });
  if (!sharding || !('configsvrConnectionString' in sharding)) return [];
  const { map } = await reader.read<{ map: Record<string, string> }>('admin', { getShardMap: 1 });
  const shards = Object.entries(map).filter(([shard, hosts]) => shard !== 'config' && hosts.includes('/'));
  return [...new Set(shards.map(([, hosts]) => hosts.slice(0, hosts.indexOf('/'))))];
}

/** Writes wait for up to `catchUpSeconds`, and the member then cannot be elected for `frozenSeconds`. */
export const stepDown = (member: MongoChanger, frozenSeconds: number, catchUpSeconds: number): Promise<unknown> =>
  member.change(
    'admin',
    { replSetStepDown: frozenSeconds, secondaryCatchUpPeriodSecs: catchUpSeconds },
    (catchUpSeconds + 10) * 1000,
  );

/** Has a secondary stand for election at once. It loses while it is behind a majority. */
export const stepUp = (member: MongoChanger): Promise<unknown> => member.change('admin', { replSetStepUp: 1 });

/** A new primary takes no writes until it has fetched what any other member still has. */
export const takesWrites = async (reader: MongoReader): Promise<boolean> =>
  (await reader.read<{ ismaster: boolean }>('admin', { isMaster: 1 })).ismaster;

/** Keeps a secondary from being elected for this long; 0 ends that. A primary is left as it is. */
export async function freeze(member: MongoChanger, seconds: number): Promise<void> {
  await member.change('admin', { replSetFreeze: seconds }).catch((error: unknown) => {
    if (!hasCode(error, CODE.notSecondary)) throw error;
  });
}

export interface InitialSync {
  state: string;
  /** Whether one has ended since the server started. */
  completed: boolean;
  copied: number;
  total: number;
}

export async function readInitialSync(reader: MongoReader): Promise<InitialSync> {
  type Copying = { approxTotalBytesCopied?: number; approxTotalDataSize?: number };
  const { members, initialSyncStatus: copying } = await reader.read<Status & { initialSyncStatus?: Copying }>('admin', {
    replSetGetStatus: 1,
  });
  const { metrics } = await reader.read<{ metrics: { repl: { initialSync: { completed: number } } } }>('admin', {
    serverStatus: 1,
    wiredTiger: 0,
  });
  return {
    state: members.find(({ self }) => self)?.stateStr ?? 'UNKNOWN',
    completed: metrics.repl.initialSync.completed > 0,
    copied: copying?.approxTotalBytesCopied ?? 0,
    total: copying?.approxTotalDataSize ?? 0,
  };
}

export async function readFeatureVersion(reader: MongoReader): Promise<string> {
  type Answer = { featureCompatibilityVersion: { version: string } };
  return (await reader.read<Answer>('admin', { getParameter: 1, featureCompatibilityVersion: 1 }))
    .featureCompatibilityVersion.version;
}
