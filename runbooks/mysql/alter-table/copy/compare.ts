/** The tool skips a row that the copy will not take, so the copy is compared with the table before anyone swaps them. */

import type { Range } from '../../../../adapters/mysql/chunks.js';
import { NO_TIMEOUT, quoted, type Reader } from '../../../../adapters/mysql/connection.js';
import { CopyComparison, type Differences, type Pair } from '../../../../adapters/mysql/schema/compare-copy.js';
import { readTableState } from '../../../../adapters/mysql/schema/table-state.js';
import { readShapes, type TableShape } from '../../../../adapters/mysql/table-shapes.js';
import { count } from '../../../../adapters/units.js';
import { Reverted } from '../../../kit/action.js';
import type { Figure } from '../../../kit/plan.js';
import { describeShare } from '../../../kit/schema.js';
import { linesIn, list } from '../../../kit/words.js';
import { interruptibly } from '../../lib/ddl/interruptibly.js';
import type { DdlTarget } from '../../lib/ddl/lock-guard.js';
import { type MysqlContext, mysqlAction } from '../../lib/engine.js';
import type { Loss } from '../loss.js';
import { copyOf } from './names.js';
import { Throttle } from './throttle.js';

export interface CompareArgs extends DdlTarget {
  after: string;
  /** Each column that is kept, by its old name and its new one. */
  kept: [string, string][];
  losses: Loss[];
}

const CHUNK_ROWS = 20_000;

export const compareCopy = mysqlAction('compare-copy', (args: CompareArgs, context) =>
  interruptibly(args.member, context, async (lane) => {
    const copy = copyOf(args);
    const [[shape], { columns, digest }] = [
      await readShapes(lane, args.db, args.table),
      await readTableState(lane, copy),
    ];
    if (!shape || digest !== args.after)
      throw new Reverted('The copy does not have the definition that the plan showed.');
    // The first queries after the swap would otherwise be planned for an empty table.
    await lane.change(`ANALYZE TABLE ${quoted(copy.db, copy.table)}`, [], NO_TIMEOUT);
    await lane.query("SET SESSION time_zone = '+00:00'");
    const pairs = args.kept.map(
      ([from, to]) =>
        ({
          old: shape.columns.find(({ name }) => name === from),
          copied: columns.find(({ name }) => name === to),
        }) as Pair,
    );
    const comparison = new CopyComparison(shape, copy.table, pairs);
    const found = await compareAll(comparison, shape, lane, args, context);
    const surplus = (await comparison.countSurplus(lane)) + found.missing;
    return { summary: 'The copy can take the place of the table.', figures: judge(found, surplus, args) };
  }),
);

async function compareAll(
  comparison: CopyComparison,
  shape: TableShape,
  reader: Reader,
  args: CompareArgs,
  context: MysqlContext,
): Promise<Differences> {
  const total: Differences = { rows: 0, missing: 0, changed: args.kept.map(() => 0) };
  const throttle = new Throttle({ ...args, replicas: [] }, context);
  for (let above: Range['above'], isLast = false; !isLast; ) {
    if (await throttle.isDue()) await throttle.wait();
    const upTo = await comparison.chunks.nth(reader, { above }, CHUNK_ROWS);
    const { rows, missing, changed } = await comparison.compare(reader, { above, upTo });
    total.rows += rows;
    total.missing += missing;
    total.changed = total.changed.map((sum, index) => sum + (changed[index] ?? 0));
    const fraction = Math.min(0.99, total.rows / Math.max(1, shape.rows));
    context.progress({ text: describeShare(fraction, throttle.workedMs), fraction });
    [above, isLast] = [upTo, !upTo];
  }
  return total;
}

/** Throws on a difference that nobody has confirmed. */
function judge({ rows, missing, changed }: Differences, surplus: number, { kept, losses }: CompareArgs): Figure[] {
  const altered = kept.flatMap(([name], index) => (changed[index] ? { name, value: changed[index] } : []));
  const isForeseen = (name: string): boolean => losses.some((it) => it.kind === 'narrowed' && it.names.includes(name));
  const mayLack = losses.some(({ kind }) => kind === 'duplicates');
  const faults = linesIn([
    missing > 0 && !mayLack && `lacks ${count(missing, 'row')}`,
    // Where rows are missing, their number moves with the writes.
    surplus > 0 && missing === 0 && `has ${count(surplus, 'row')} too many`,
    altered.map(({ name, value }) => !isForeseen(name) && `has another ${name} in ${count(value, 'row')}`),
  ]);
  if (faults.length > 0) throw new Reverted(`The copy ${list(faults)}, so the table stays as it is.`);
  return [
    {
      label: 'Compared',
      text: `${count(rows, 'row')}${missing + altered.length > 0 ? '' : ', all the same in the copy'}`,
      value: rows,
    },
    ...(missing > 0
      ? [{ label: 'Lost at the swap', text: `${count(missing, 'row')}, as duplicates`, value: missing }]
      : []),
    ...altered.map(({ name, value }) => ({ label: `Cut or rounded in ${name}`, text: count(value, 'value'), value })),
  ];
}
