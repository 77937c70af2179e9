/** Compares what was loaded: with what the backup recorded, and before a swap with production. */

import type { Contents, DumpedTable } from '../../../../adapters/backups/contents.js';
import { describeDifference, findDifferences } from '../../../../adapters/mysql/dump/proof.js';
import { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import { readExecuted, readPurged } from '../../../../adapters/mysql/transactions.js';
import { count } from '../../../../adapters/units.js';
import { Reverted } from '../../../kit/action.js';
import type { Target } from '../../../kit/backups/names.js';
import { openSource } from '../../../kit/backups/restore-actions.js';
import type { Figure } from '../../../kit/plan.js';
import { some } from '../../../kit/words.js';
import { takeLanes } from '../backups/lanes.js';
import { describeUnproven, doubtsOf } from '../backups/on-scratch.js';
import { mysqlAction } from '../engine.js';
import { writesBetween } from './writes.js';

export const tablesOfTarget = ({ tables }: Contents, { db, table }: Pick<Target, 'db' | 'table'>): DumpedTable[] =>
  tables.filter((each) => each.db === db && each.name === (table ?? each.name));

export const unprovenFigures = (unproven: string[]): Figure[] =>
  unproven.length > 0 ? [{ label: 'Not proven', text: some(unproven) }] : [];

interface ProofArgs {
  primary: string;
  targets: Target[];
  backup?: string;
  /** A difference ends the run here. */
  swaps: boolean;
}

export const proveLoaded = mysqlAction('prove-loaded', async (args: ProofArgs, context) => {
  const { catalogue, manifest } = await openSource(args.backup, context);
  const contents = await catalogue.readContents(manifest);
  if (!contents)
    return { summary: 'There is nothing to compare with.', figures: unprovenFigures([describeUnproven(manifest)]) };

  const [lanes, differences] = [await takeLanes(args.primary, context), [...contents.differences]];
  const tables = args.targets.flatMap((target) => tablesOfTarget(contents, target));
  for (const target of args.targets) {
    const onFraction = (fraction: number): void => context.progress({ text: `comparing ${target.as}`, fraction });
    const watch = { signal: context.signal, onFraction };
    const found = await findDifferences(lanes, tablesOfTarget(contents, target), target.as, watch);
    differences.push(...found.map(describeDifference));
  }
  const figures = unprovenFigures([...new Set([...contents.unproven, ...doubtsOf(tables)])]);
  if (differences.length === 0) {
    const text = `the checksum and the definition of ${count(tables.length, 'table')}`;
    return {
      summary: 'It is as it was recorded.',
      figures: [{ label: 'Proven', text, value: tables.length }, ...figures],
    };
  }
  const summary = `The copy differs from its source: ${some([...new Set(differences)], 10)}. It stays, in ${some(args.targets.map(({ as }) => as))}.`;
  if (args.swaps) throw new Reverted(`${summary} Nothing was replaced.`);
  return { summary, figures, endsAs: 'partial' };
});

/** A table that nothing has changed since has to be the same in production, or else the backup's member had drifted. */
export const compareUntouched = mysqlAction(
  'compare-untouched',
  async (args: Target & { primary: string; backup?: string }, context) => {
    const { primary, db, as } = args;
    const { catalogue, manifest } = await openSource(args.backup, context);
    const [contents, reader] = [await catalogue.readContents(manifest), await context.readers.of(primary)];
    let seen = GtidSet.parse(manifest.applied ?? manifest.position);
    const hasLogs = seen.contains(await readPurged(reader));
    if (!contents || !hasLogs) {
      const text = contents ? `${primary} has purged the binary logs that say what changed` : 'there are no checksums';
      return { summary: 'Nothing could be compared.', figures: [{ label: 'Not compared with production', text }] };
    }

    let untouched = tablesOfTarget(contents, args);
    async function leaveOutChanged(): Promise<void> {
      const executed = await readExecuted(reader);
      for await (const { changes } of writesBetween(seen, executed, args, context))
        untouched = untouched.filter(({ name }) => !changes(name));
      seen = executed;
    }
    await leaveOutChanged();
    const [lanes, compared] = [await takeLanes(primary, context), untouched];
    const onFraction = (fraction: number): void => context.progress({ text: `comparing ${db}`, fraction });
    const found = await findDifferences(lanes, compared, db, { signal: context.signal, onFraction });
    // Production is written to meanwhile.
    await leaveOutChanged();
    const differences = found
      .filter((each) => untouched.some(({ name }) => name === each.name))
      .map(describeDifference);
    if (differences.length > 0)
      throw new Reverted(
        `In production ${some(differences, 10)}, although the binary logs show no change since the copy. So ${manifest.member} had drifted, or production was changed outside the logs. ` +
          `Nothing was replaced, and the copy stays in ${as}. If the copy is the right one, ask again with compare=no.`,
      );
    const text = `${count(untouched.length, 'table')} that nothing has changed since`;
    return {
      summary: 'They are the same.',
      figures: [{ label: 'Same as in production', text, value: untouched.length }],
    };
  },
);
