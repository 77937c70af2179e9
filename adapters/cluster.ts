/** What clusters of every engine have in common. */
import type { Address } from './address.js';
import { Secret } from './secret.js';
import type { Place } from './storage/store.js';

export interface Account {
  user: string;
  password: Secret;
  /** MongoDB: the client certificate is the login, and `user` is its subject. */
  byCertificate?: boolean;
}

/** What dbabot shows to a server that asks for a certificate: as PEM text, and as files for other programs. */
export interface ClientCertificate {
  cert: string;
  key: Secret;
  certFile: string;
  keyFile: string;
}

export interface Member {
  name: string;
  address: Address;
}

export type HookName =
  | 'drain'
  | 'restore'
  | 'route'
  | 'fence'
  | 'stop'
  | 'wipe'
  | 'start'
  | 'inspect'
  | 'backup'
  | 'restoreBackup'
  | 'deleteBackup'
  | 'copyTable';

export interface Hook {
  command: string[];
  /** Where it runs. */
  folder: string;
  timeoutMs: number;
  env: Record<string, Secret>;
}

/** A backup stays while either of them holds. With neither, all stay. */
export interface Retention {
  keep?: number;
  keepForMs?: number;
}

export const MOST_THREADS = 32;

export interface Backups extends Retention {
  place: Place;
  member?: string;
  method?: 'dump' | 'hook' | 'clone';
  /** The connections over which MySQL is dumped and loaded. */
  threads?: number;
  /** The age recipients that new backups are encrypted to, and the keys that open them. */
  recipients?: string[];
  identity?: Secret;
}

/** What a run has given for a time, and has not taken back yet. */
export interface Lease {
  run: string;
  /** Those of the step that gave it. */
  args: unknown;
  until: string;
  requester: string;
  /** Its run has ended, so nothing will take it back. */
  stranded: boolean;
}

export interface ClusterBase<Each extends Member = Member> extends Account {
  name: string;
  members: Each[];
  tls: 'verify' | 'required' | 'off';
  /** PEM text. Without it, `verify` trusts the authorities that Node.js trusts. */
  ca?: string;
  client?: ClientCertificate;
  maxLagMs: number;
  /** A session that waits longer for a lock is trouble. */
  maxLockWaitMs: number;
  /** Such as /dba, for advice on what to type. */
  slashCommand: string;
  hooks: Partial<Record<HookName, Hook>>;
  /** The checkup's rules that are not applied. */
  silencedRules: string[];
  /** The account that reads and writes rows. */
  data: Account;
  /** The roles that may be given for a time, each with its longest in milliseconds. */
  access: Record<string, number>;
  /** Set for plans and reports. */
  readLeases?(): Promise<Lease[]>;
  backups?: Backups;
  /** The folders in which the databases' own programs are looked for, before PATH. */
  programs: string[];
  /** `address` is where one listens while it is the donor of a clone. */
  scratch: { folder: string; limitBytes?: number; address?: Address };
}

/** Something that was sent to a member to change it, as the audit trail shows it. */
export interface Statement {
  member: string;
  /** SQL, a MongoDB command or a program, with secrets masked. */
  sql: string;
  at: string;
  error?: string;
  /** The end of what a program wrote. */
  output?: string;
}

/** As Node.js takes it. */
export const presenting = (client?: ClientCertificate): { cert?: string; key?: string } =>
  client ? { cert: client.cert, key: client.key.reveal() } : {};

export function memberOf<Each extends Member>(cluster: ClusterBase<Each>, name: string): Each {
  const member = cluster.members.find((candidate) => candidate.name === name);
  if (!member) throw new Error(`${name} is not a member of ${cluster.name} in this worker's config.`);
  return member;
}

/** Every secret in a cluster's config, however deep. Values too short to be secret would only garble what is masked. */
export function secretsOf(value: object): Secret[] {
  if (value instanceof Secret) return value.reveal().length >= 4 ? [value] : [];
  return Object.values(value).flatMap((inner) => (inner && typeof inner === 'object' ? secretsOf(inner) : []));
}
