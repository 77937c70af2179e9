import { ERRNO, hasErrno, type Reader } from '../../../adapters/mysql/connection.js';
import { prepareToRead } from '../../../adapters/mysql/dump/session.js';
import { readShapes, type TableShape } from '../../../adapters/mysql/table-shapes.js';
import { awaitApplied, readLogged } from '../../../adapters/mysql/transactions.js';
import { type Comparison, describeScope } from '../../kit/verify-data/define.js';
import { Tally } from '../../kit/verify-data/tally.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import { Pacer } from '../lib/load/pacer.js';
import { Positions } from './position.js';
import { TableWalk } from './table.js';

const TABLE_REDEFINED = 1412;
const NO_SUCH_INDEX = 1176;
const TRIES = 3;
/** Their rows are in other tables, or on other servers. */
const HOLDS_NO_ROWS = /^(MRG_MYISAM|FEDERATED|BLACKHOLE)$/i;

export const compareData = mysqlAction('compare-data', async (args: Comparison, context) => {
  const names = [args.primary, ...args.replicas];
  const lanes = await Promise.all(names.map((name) => context.lockData(name)));
  const cut = (): void => {
    for (const lane of lanes) lane.destroy();
  };
  context.signal.addEventListener('abort', cut);
  try {
    await Promise.all(lanes.map(prepareToRead));
    const comparer = new Comparer(args, lanes, context);
    for (const db of args.databases) await comparer.compareDatabase(db);
    return comparer.tally.outcome(describeScope(args));
  } finally {
    context.signal.removeEventListener('abort', cut);
    // The server would go on with a long checksum. Taking the locks again ends it.
    if (context.isCancelled()) await Promise.allSettled(names.map((name) => context.lockData(name)));
  }
});

/** 8.0.30 renamed the collations of utf8. */
const definitionOf = (shape?: TableShape): string | undefined =>
  shape?.columns
    .map(({ name, declared, collation }) => `${name} ${declared} ${collation?.replace('utf8mb3', 'utf8')}`)
    .join();

class Comparer {
  readonly tally = new Tally({ table: 'table', row: 'row' });
  private readonly pacer: Pacer;
  private readonly positions: Positions;

  constructor(
    private readonly args: Comparison,
    /** The primary's is the first. */
    private readonly lanes: Reader[],
    private readonly context: MysqlContext,
  ) {
    this.pacer = new Pacer(args, context);
    this.positions = new Positions(lanes[0] as Reader, () => this.catchUp());
  }

  async compareDatabase(db: string): Promise<void> {
    const lists = await Promise.all(this.lanes.map((lane) => readShapes(lane, db, this.args.table)));
    const byName = lists.map((shapes) => new Map(shapes.map((shape) => [shape.name, shape])));
    const total = (lists[0] ?? []).reduce((sum, { rows }) => sum + rows + 1, 0);
    let done = 0;
    for (const name of new Set(lists.flat().map((shape) => shape.name))) {
      const shapes = byName.map((each) => each.get(name));
      const estimate = shapes[0]?.rows ?? 0;
      await this.compareTable(db, name, shapes, async (rows) => {
        await this.pacer.hold();
        this.context.progress({
          text: `comparing ${db}.${name}`,
          fraction: (done + Math.min(rows, estimate)) / (total || 1),
        });
      });
      done += estimate + 1;
    }
  }

  /** A change of schema may be on its way to the replicas, or come while the table is read. */
  private async compareTable(
    db: string,
    name: string,
    atFirst: (TableShape | undefined)[],
    pace: (rows: number) => Promise<void>,
  ): Promise<void> {
    const [table, replicas] = [`${db}.${name}`, this.lanes.slice(1)];
    for (let [shapes, tries] = [atFirst, 1]; ; tries++) {
      const [own, ...others] = shapes;
      const alike = replicas.filter((_, index) => definitionOf(others[index]) === definitionOf(own));
      try {
        if (alike.length === replicas.length || tries === TRIES) {
          const walk =
            own && !HOLDS_NO_ROWS.test(own.engine) ? new TableWalk(own, alike, this.positions, pace) : undefined;
          await walk?.walk();
          walk?.addTo(this.tally);
          for (const [index, replica] of replicas.entries())
            if (!alike.includes(replica))
              this.tally.differs(
                table,
                replica.member,
                !others[index] ? 'it is missing' : own ? 'it has other columns' : 'the primary has no such table',
              );
          return;
        }
      } catch (error) {
        if (
          !hasErrno(error, ERRNO.noSuchTable, ERRNO.noSuchDatabase, ERRNO.noSuchColumn, TABLE_REDEFINED, NO_SUCH_INDEX)
        )
          throw error;
        if (tries === TRIES) return this.tally.leftOut(`${table}, whose definition or key is not the same throughout`);
      }
      const [primary] = await readShapes(this.positions.primary, db, name);
      await this.catchUp();
      shapes = [
        primary,
        ...(await Promise.all(replicas.map(async (replica) => (await readShapes(replica, db, name))[0]))),
      ];
    }
  }

  /** The pacer alone would look too rarely, and the replicas would be far past the position by then. */
  private async catchUp(): Promise<void> {
    const position = await readLogged(this.positions.primary);
    const reached = await Promise.all(
      this.lanes.slice(1).map((replica) => awaitApplied(replica, position, this.context.cluster.maxLagMs)),
    );
    if (!reached.every(Boolean)) await this.pacer.wait(0);
  }
}
