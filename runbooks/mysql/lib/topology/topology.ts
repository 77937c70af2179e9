/** How a set's roles are recorded and changed. A runbook asks the topology for its steps, and never which one it is. */

import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import type { Changer, Reader, Readers } from '../../../../adapters/mysql/connection.js';
import type { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import type { SemiSync } from '../../../../adapters/mysql/semi-sync.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import type { Findings } from '../../../kit/checks.js';
import type { Check, Step } from '../../../kit/plan.js';
import type { Steps } from '../../../kit/steps.js';
import type { Lines } from '../../../kit/words.js';
import type { NewChannel } from '../actions/replication.js';
import type { MysqlContext } from '../engine.js';
import type { HoldArgs } from '../proxysql/hold-args.js';
import type { ReplicaSet } from '../set/set.js';
import type { Handover } from '../switchover/semi-sync.js';

/** What every topology can do. */
export interface Topology {
  name: string;
  /** Where there is one, it outranks what dbabot has recorded. */
  record?: RoleRecord;
  /** Where the members are peers, so that no channel says who is in the set or who leads it. */
  peers?: {
    read(reader: Reader, privileges?: string[]): Promise<Snapshot>;
    /** The one that takes the applications' writes. */
    findWriter(readers: Readers): Promise<string | undefined>;
  };

  checkHealth(set: ReplicaSet): Check[];
  /** Whether its record agrees with the servers. */
  checkRoles(set: ReplicaSet): Check[];
  /** What any change to the set needs. */
  survey(set: ReplicaSet, readers: Readers): Promise<Findings>;
  /** Whether the account that it needs, beside dbabot's own, works on this member. */
  checkAccount(member: Snapshot, readers: Readers): Promise<Check[]>;

  /** The best first. */
  rankCandidates(primary: Snapshot, replicas: Snapshot[], cluster: MysqlCluster): Snapshot[];
  surveyHandover(roles: Succession, set: ReplicaSet, readers: Readers): Promise<Findings & { handOver?: HandOver }>;

  /** For a change of settings that goes from member to member. One that `mayStop` a member needs it to be spared. */
  checkTurns(members: Snapshot[], turn: Turn, readers: Readers): Promise<Check[]>;
  awaitTurn(member: string, turn: Turn): Steps;

  restart: {
    /** Whether it takes the stop and start hooks. */
    needsHooks: boolean;
    /** Whether the set can do without any one member but the primary. */
    checkSpare(set: ReplicaSet): Check[];
    beforeStop?(member: Changer): Promise<void>;
    afterStart?(member: Changer): Promise<void>;
    /** Returns once it keeps up again. */
    rejoin(member: Changer, primary: string, context: MysqlContext): Promise<void>;
  };
}

export interface Turn {
  mayStop: boolean;
}

export interface Succession {
  primary: Snapshot;
  candidate: Snapshot;
  others: Snapshot[];
  without: string[];
}

export type HandOver = (pause: HoldArgs) => {
  /** What happens to each member. */
  effects: Lines;
  notes: string[];
  /** What the old primary is afterwards. */
  demotedTo: string;
  before: Steps;
  /** The point of no return. */
  promote: Step;
  after: Steps;
};

/** A primary whose replicas follow it over channels. */
export type Replicating = Topology & Channels;

export interface Channels {
  /** What it needs of a member beyond `REQUIRED_SETTINGS`. Each applies only to versions that have the variable. */
  settings: Record<string, string>;
  unusableServerIds: string[];

  checkCreate(primary: Snapshot, readers: Readers): Promise<{ checks: Check[]; createsAccount: boolean }>;
  create(primary: string): Change;

  checkPromote(set: ReplicaSet, candidate: Snapshot, without: string[], readers: Readers): Promise<Check[]>;
  promote(promotion: Promotion): RoleChange;

  /** `others` are all that answer, also those that are left out. */
  checkForcePromote(successor: Survivor, others: Survivor[]): Check[];
  forcePromote(promotion: ForcedPromotion): RoleChange;

  checkAttach(source: Snapshot, readers: Readers): Promise<Check[]>;
  attach(attachment: Attaching): Change & { delaySeconds: number };

  detach(leaver: Leaver, cluster: MysqlCluster): Change & { checks: Check[] };
}

export interface Survivor extends Snapshot {
  /** What it has applied, or holds in its relay log. */
  received: GtidSet;
}

export interface RoleRecord {
  name: string;
  usable: boolean;
  members: { uuid: string; address: string; role: 'primary' | 'secondary' | 'invalidated' }[];
}

export const recordedRole = ({ record }: Topology, uuid: string): RoleRecord['members'][number]['role'] | undefined =>
  record?.members.find((member) => member.uuid === uuid)?.role;

/** What the record has against a member that should be a replica. */
export const faultsOnRecord = (topology: Topology, { uuid }: Snapshot): string[] =>
  topology.record && recordedRole(topology, uuid) !== 'secondary'
    ? [`it is no secondary in ${topology.record.name}`]
    : [];

export interface Change {
  /** What the approver has to know of this way of doing it. */
  notes: string[];
  /** Absent if there is nothing to do. */
  step?: Step;
}

export interface RoleChange {
  notes: string[];
  prepare?: Step;
  /** The point of no return. */
  promote: Step;
  /** Once writes flow again: the other members move to the new primary. */
  follow: Steps;
}

export interface Promotion {
  primary: Snapshot;
  candidate: Snapshot;
  others: Snapshot[];
  /** The candidate's channel, after which the old primary's is modelled. */
  channel: NewChannel;
  pause: HoldArgs;
  semiSync: Handover;
}

export interface ForcedPromotion {
  dead: string;
  successor: Snapshot;
  others: string[];
  leavesSomeOut: boolean;
  /** For a replica that has none. */
  channel: NewChannel;
}

export interface Attaching {
  member: string;
  primary: string;
  channel: NewChannel;
  semiSync: SemiSync;
}

export interface Leaver {
  name: string;
  /** Absent when it is dead. */
  member?: Snapshot;
  /** It answers, and its replication has no fault. */
  sound: boolean;
  primary: string;
  staying: Snapshot[];
}
