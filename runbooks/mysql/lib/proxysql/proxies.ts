/** The proxies that a step changes, each with dbabot's lock on it. */

import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Admin } from '../../../../adapters/proxysql/admin.js';
import { type Edit, Editor } from '../../../../adapters/proxysql/editor.js';
import type { Tables } from '../../../../adapters/proxysql/tables.js';
import { allDespiteFailures } from '../../../kit/wait.js';
import type { MysqlContext } from '../engine.js';
import { galeraRouting } from './galera-routing.js';
import { replicationRouting } from './replication-routing.js';
import { proxysqlOf, Routes, type Routing } from './routes.js';

export type Change = (routes: Routes, routing: Routing) => Tables;

/** How long a run that has died keeps those of other clusters waiting. */
const LEASE_MS = 15_000;
const WAIT_LIMIT_MS = 6 * 60_000;

export class Proxies {
  readonly routing: Routing;
  private readonly editors = new Map<string, Editor>();

  constructor(
    readonly names: string[],
    private readonly context: MysqlContext,
    /** How long it may hold them without an edit. */
    private readonly idleMs = 0,
  ) {
    this.routing = context.cluster.topology === 'galera' ? galeraRouting : replicationRouting;
  }

  static async use<Result>(
    names: string[],
    context: MysqlContext,
    work: (proxies: Proxies) => Promise<Result>,
  ): Promise<Result> {
    const proxies = new Proxies(names, context);
    return work(proxies).finally(() => proxies.close());
  }

  editOf(change: Change): Edit {
    return (tables) => change(new Routes(this.context.cluster, tables), this.routing);
  }

  /** All or none, so that two runs never wait for each other. */
  async lock(names = this.names): Promise<Editor[]> {
    for (const giveUpAt = Date.now() + WAIT_LIMIT_MS; ; ) {
      const editors = await Promise.all(names.map((name) => this.connect(name)));
      const busy = await this.tryLocking(editors.filter(({ isLocked }) => !isLocked));
      if (!busy) return editors;
      await Promise.all(editors.map((editor) => editor.unlock()));
      if (Date.now() > giveUpAt) throw new Error(`A run on another cluster has not let go of ${busy}.`);
      this.context.progress({ text: `a run on another cluster is changing ${busy}`, waiting: true });
      await sleep(randomInt(20, 200), undefined, { signal: this.context.signal });
    }
  }

  /** A proxy that fails does not keep the others from it. */
  each(work: (editor: Editor) => Promise<unknown>): Promise<void> {
    return allDespiteFailures(
      this.names.map(async (name) => {
        const [editor] = (await this.lock([name])) as [Editor];
        await work(editor);
        await editor.unlock();
      }),
    );
  }

  /** In the runtime, and so that it lasts. */
  change(change: Change): Promise<void> {
    const edit = this.editOf(change);
    return this.each((editor) => editor.publish(edit).then(() => editor.save(edit)));
  }

  async close(): Promise<void> {
    await Promise.allSettled(
      [...this.editors.values()].map((editor) => editor.unlock().finally(() => editor.admin.close())),
    );
  }

  async connect(name: string): Promise<Editor> {
    const earlier = this.editors.get(name);
    if (earlier?.admin.isOpen) return earlier;
    const admin = await Admin.open(proxysqlOf(this.context.cluster), name, this.context.log);
    const editor = await Editor.open(admin).catch((error: unknown) => {
      admin.close();
      throw error;
    });
    this.editors.set(name, editor);
    return editor;
  }

  /**
   * Returns a proxy that is busy. A holder for the same cluster can only be an earlier attempt. It is read before
   * confirming, so that an attempt that is replaced right after cannot take the lock from its successor.
   */
  private async tryLocking(editors: Editor[]): Promise<string | undefined> {
    if (editors.length === 0) return undefined;
    const { writers } = proxysqlOf(this.context.cluster);
    const seen = await Promise.all(editors.map(async (editor) => ({ editor, holder: await editor.readHolder() })));
    const busy = seen.find(({ holder }) => (holder.writers ?? writers) !== writers);
    if (busy) return busy.editor.admin.name;
    await this.context.confirmCurrent();
    const taken = await Promise.all(
      seen.map(({ editor, holder }) => editor.takeOver(holder, writers, LEASE_MS + this.idleMs)),
    );
    await this.context.confirmCurrent();
    return editors[taken.indexOf(false)]?.admin.name;
  }
}
