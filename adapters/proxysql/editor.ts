/**
 * Changes one cluster's routing on a proxy that others use too.
 *
 * The only way into the runtime is to LOAD the memory copy, which may be stale or hold someone's pending edits. So what
 * differs there is set aside for the moment of the LOAD, and then put back. No copy is ever saved over another: each
 * gets the same edit by itself.
 */

import { randomUUID } from 'node:crypto';
import { ConnectionLost } from '../errors.js';
import { type Admin, literal } from './admin.js';
import { type Copy, isEmpty, type Patch, Schema, type Server, type Tables } from './tables.js';

export type Edit = (tables: Tables) => Tables;

/** ProxySQL has no named locks. This table is in its memory, and goes with the pending edits when it restarts. */
const LOCK = 'dbabot_lock';
const NOW = "CAST(strftime('%s', 'now') AS INT)";
const QUIETLY = { logged: false };

export const LOAD = 'LOAD MYSQL SERVERS TO RUNTIME';

export interface Holder {
  /** Another each time that the lock is taken. */
  turn: string;
  /** The writer hostgroup of the cluster for which it is held. */
  writers?: number;
}

export class Editor {
  private turn?: string;
  private leaseSeconds = 0;
  private setAside?: Patch;

  private constructor(
    readonly admin: Admin,
    private readonly schema: Schema,
  ) {}

  static async open(admin: Admin): Promise<Editor> {
    const schema = await Schema.read(admin);
    const columns = 'id INT PRIMARY KEY, turn TEXT, writers INT, until INT, set_aside TEXT';
    await admin.change(`CREATE TABLE IF NOT EXISTS ${LOCK} (${columns})`, QUIETLY);
    await admin.change(`INSERT OR IGNORE INTO ${LOCK} VALUES (1, '', NULL, 0, NULL)`, QUIETLY);
    return new Editor(admin, schema);
  }

  get isLocked(): boolean {
    return this.turn !== undefined && this.admin.isOpen;
  }

  async readHolder(): Promise<Holder> {
    const [row] = await this.admin.query<'turn' | 'writers'>(
      `SELECT turn, CASE WHEN until > ${NOW} THEN writers END AS writers FROM ${LOCK}`,
    );
    return { turn: row?.turn ?? '', writers: row?.writers == null ? undefined : Number(row.writers) };
  }

  /** Fails if anyone has taken it since `holder` was read. What that one had set aside is put back. */
  async takeOver(holder: Holder, writers: number, leaseMs: number): Promise<boolean> {
    const turn = randomUUID();
    this.leaseSeconds = Math.ceil(leaseMs / 1000);
    const taking = `UPDATE ${LOCK} SET turn = '${turn}', writers = ${writers}, ${this.renewal} WHERE turn = ${literal(holder.turn)}`;
    if ((await this.admin.change(taking, QUIETLY)) === 0) return false;
    this.turn = turn;
    const [left] = await this.admin.query<'patch'>(`SELECT set_aside AS patch FROM ${LOCK}`);
    this.setAside = left?.patch ? JSON.parse(left.patch) : undefined;
    await this.putBack();
    return true;
  }

  async unlock(): Promise<void> {
    if (!this.isLocked) return;
    await this.putBack();
    await this.note('until = 0').finally(() => {
      this.turn = undefined;
    });
  }

  async readRuntime(): Promise<Tables> {
    return (await this.schema.readCopies(this.admin, 'runtime'))[0];
  }

  /** Makes the memory copy the edited runtime, ready for `load`. Does nothing if the runtime is like that already. */
  async stage(edit: Edit): Promise<void> {
    await this.putBack();
    const [runtime, memory] = await this.schema.readCopies(this.admin, 'runtime', 'memory');
    const now = { ...runtime, mysql_servers: runtime.mysql_servers.map((row) => asLoaded(row, runtime, memory)) };
    const wanted = edit(now);
    if (isEmpty(this.schema.patch(now, wanted))) return;
    this.setAside = this.schema.patch(wanted, memory);
    await this.note(`set_aside = ${literal(JSON.stringify(this.setAside))}, ${this.renewal}`);
    await this.apply(this.schema.patch(memory, wanted), 'memory');
  }

  async load(): Promise<void> {
    if (this.setAside) await this.admin.change(LOAD);
  }

  async putBack(): Promise<void> {
    if (!this.setAside) return;
    await this.apply(this.setAside, 'memory');
    await this.note('set_aside = NULL');
    this.setAside = undefined;
  }

  /** The runtime alone. */
  async publish(edit: Edit): Promise<void> {
    await this.stage(edit);
    await this.load();
    await this.putBack();
  }

  /** So that neither someone's next LOAD nor a restart takes the edit back. */
  async save(edit: Edit): Promise<void> {
    await this.putBack();
    const [memory, disk] = await this.schema.readCopies(this.admin, 'memory', 'disk');
    await this.apply(this.schema.patch(memory, edit(memory)), 'memory');
    await this.apply(this.schema.patch(disk, edit(disk)), 'disk');
  }

  private get renewal(): string {
    return `until = ${NOW} + ${this.leaseSeconds}`;
  }

  /** Whoever has lost the lock changes nothing, however late its statement arrives. */
  private get stillHeld(): string {
    return `(SELECT turn FROM ${LOCK}) = ${literal(this.turn ?? null)}`;
  }

  private async note(assignments: string): Promise<void> {
    if ((await this.admin.change(`UPDATE ${LOCK} SET ${assignments} WHERE ${this.stillHeld}`, QUIETLY)) === 0)
      this.lose();
  }

  private async apply(patch: Patch, copy: Exclude<Copy, 'runtime'>): Promise<void> {
    for (const sql of this.schema.statementsFor(patch, copy, this.stillHeld))
      if ((await this.admin.change(sql)) === 0) await this.note(this.renewal);
  }

  private lose(): never {
    [this.turn, this.setAside] = [undefined, undefined];
    throw new ConnectionLost(`Another run has taken dbabot's lock on ${this.admin.name}.`);
  }
}

/**
 * The runtime also says SHUNNED of a server that lags or has failed to connect. Loaded so, it would stay shunned for good.
 * Only a standby writer, and one that an admin has shunned, has to remain it.
 */
function asLoaded(row: Server, runtime: Tables, memory: Tables): Server {
  const groups = [...runtime.mysql_galera_hostgroups, ...(runtime.mysql_group_replication_hostgroups ?? [])];
  const isMeant = (): boolean =>
    groups.some((group) => group.writer_hostgroup === row.hostgroup_id) ||
    memory.mysql_servers.some((own) =>
      (['hostgroup_id', 'hostname', 'port', 'status'] as const).every((column) => own[column] === row[column]),
    );
  return row.status !== 'SHUNNED' || isMeant() ? row : { ...row, status: 'ONLINE' };
}
