import type { Statement } from '../cluster.js';
import { ConnectionLost } from '../errors.js';
import type { MysqlCluster } from './cluster.js';
import { type Changer, Connection, queryOne } from './connection.js';
import { kill } from './sessions.js';

export const MEMBER_LOCK = 'dbabot:member';
/** Held beside it by a rescue, whose connections no attempt may end. */
const RESCUE_LOCK = 'dbabot:rescue';
const LOCK_WAIT_SECONDS = 5;
/** A rescue that hangs keeps the workers out for this long. */
const RESCUE_IDLE_SECONDS = 60;

export interface LockedMember extends Changer {
  readonly id: number;
  readonly isOpen: boolean;
  /** Drops the connection. Taking the lock again then ends whatever it was still doing. */
  destroy(): void;
  write: Connection['write'];
  execute: Connection['execute'];
  rows: Connection['rows'];
}

/** Rows are written over several connections at once, so each of those has a lock of its own. */
export const dataLock = (lane: number): string => `dbabot:data:${lane}`;

interface Holding {
  rescuing?: boolean;
  /** For a connection of the data account. */
  lane?: number;
  /** For a run that goes on beside others. Its locks shut out only its own earlier attempts. */
  ownRun?: string;
}

/**
 * The only source of connections that can change a member. Each holds that member's named lock.
 *
 * MySQL releases a named lock only when its connection's last statement has ended. So whoever gets the lock knows
 * that nothing sent by an earlier holder, this attempt's own lost connections included, can still take effect.
 */
export class MemberLocks {
  private readonly held = new Map<string, Connection>();

  constructor(
    private readonly cluster: MysqlCluster,
    /** Throws unless Temporal confirms that this attempt is the current one. */
    private readonly confirmCurrent: () => Promise<void>,
    private readonly log: (statement: Statement) => void,
    private readonly options: Holding = {},
  ) {}

  /** Takes the locks that are not held yet, or no longer. */
  async take<const Names extends string[]>(...names: Names): Promise<{ [Index in keyof Names]: LockedMember }> {
    const missing = [...new Set(names)].filter((name) => !this.held.get(name)?.isOpen);
    if (missing.length > 0) await this.lock(missing);
    return names.map((name) => this.held.get(name)) as { [Index in keyof Names]: LockedMember };
  }

  /** Takes one lock even from a running clone, this attempt's own included, and so ends that clone. */
  async takeEndingClone(name: string): Promise<LockedMember> {
    this.held.get(name)?.destroy();
    await this.lock([name], true);
    return this.held.get(name) as LockedMember;
  }

  release(): void {
    for (const connection of this.held.values()) connection.close();
    this.held.clear();
  }

  private async lock(names: string[], endClone = false): Promise<void> {
    const { cluster, log } = this;
    const { lane, rescuing, ownRun } = this.options;
    const lock = [lane === undefined ? MEMBER_LOCK : dataLock(lane), ownRun].filter(Boolean).join(':');
    const options = lane === undefined ? { log } : { log, account: cluster.data, loadsData: true };
    const opening = names.map((name) => Connection.open(cluster, name, options));
    try {
      const connections = await Promise.all(opening);
      // Galera may refuse a named lock to a session whose writes it would replicate. These write nothing.
      if (cluster.topology === 'galera')
        await Promise.all(connections.map((it) => it.query('SET SESSION wsrep_on = 0')));
      if (rescuing) await Promise.all(connections.map(claimForRescue));
      // Holders are read before confirming, so an attempt that is replaced right after can kill only its predecessors.
      const holders = await Promise.all(connections.map((connection) => holderOf(connection, lock)));
      if (holders.some((holder) => holder !== null)) await this.confirmCurrent();
      await Promise.all(
        connections.map((connection, index) => takeOver(connection, lock, holders[index] ?? null, endClone)),
      );
      await this.confirmCurrent();
      for (const connection of connections) this.held.set(connection.member, connection);
    } catch (error) {
      for (const attempt of opening) attempt.then((connection) => connection.destroy()).catch(() => undefined);
      throw error;
    }
  }
}

async function holderOf(connection: Connection, lock: string): Promise<number | null> {
  const { id, rescuer } = await queryOne<{ id: number | null; rescuer: number | null }>(
    connection,
    'SELECT IS_USED_LOCK(?) AS id, IS_USED_LOCK(?) AS rescuer',
    [lock, RESCUE_LOCK],
  );
  if (rescuer !== null && rescuer !== connection.id)
    throw new ConnectionLost(`A rescue is at work on ${connection.member}.`);
  return id;
}

/** If another rescue has the lock, reading the holders says so. */
async function claimForRescue(connection: Connection): Promise<void> {
  await connection.query('SET SESSION wait_timeout = ?', [RESCUE_IDLE_SECONDS]);
  await connection.query('SELECT GET_LOCK(?, 0)', [RESCUE_LOCK]);
}

async function isCloning(connection: Connection, id: number): Promise<boolean> {
  const sql = "SELECT 1 FROM performance_schema.threads WHERE processlist_id = ? AND processlist_info LIKE 'CLONE %'";
  return (await connection.query(sql, [id])).length > 0;
}

async function takeOver(connection: Connection, lock: string, holder: number | null, endClone: boolean): Promise<void> {
  if (holder !== null && (endClone || !(await isCloning(connection, holder))))
    await kill(connection, 'CONNECTION', holder);
  const sql = 'SELECT GET_LOCK(?, ?) AS locked';
  const { locked } = await queryOne<{ locked: number }>(connection, sql, [lock, LOCK_WAIT_SECONDS]);
  if (locked !== 1)
    throw new ConnectionLost(`An earlier connection still holds dbabot's lock on ${connection.member}.`);
}
