/** How a set's roles are recorded and changed. A runbook asks the topology for its steps, and never which one it is. */

import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import type { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import type { SemiSync } from '../../../../adapters/mysql/semi-sync.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import type { Findings } from '../../../kit/checks.js';
import type { Check, Step } from '../../../kit/plan.js';
import type { Steps } from '../../../kit/steps.js';
import type { NewChannel } from '../actions/replication.js';
import type { ReplicaSet } from '../set/set.js';
import type { Handover } from '../switchover/semi-sync.js';

export interface Topology {
  name: string;
  /** What it needs of a member beyond `REQUIRED_SETTINGS`. Each applies only to versions that have the variable. */
  settings: Record<string, string>;
  unusableServerIds: string[];
  /** Where there is one, it outranks what dbabot has recorded. */
  record?: RoleRecord;

  /** Whether its record agrees with the servers. */
  checkRoles(set: ReplicaSet): Check[];
  /** What any change to the set needs. */
  survey(set: ReplicaSet, readers: Readers): Promise<Findings>;

  /** Whether the account that it needs, beside dbabot's own, works on this member. */
  checkAccount(member: Snapshot, readers: Readers): Promise<Check[]>;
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
  maxPauseMs: number;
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
