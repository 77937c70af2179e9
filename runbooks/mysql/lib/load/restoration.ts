/** The part of a plan that brings dumped tables into the cluster. recover-database ends with it too. */

import type { Manifest } from '../../../../adapters/backups/manifest.js';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import { readChildren, readDatabaseNames, readForeignLinks } from '../../../../adapters/mysql/databases.js';
import { formatSize } from '../../../../adapters/units.js';
import { checkFree, describeUnmarked, freeName, nameTargets, type Target } from '../../../kit/backups/names.js';
import { checkTools } from '../../../kit/backups/survey.js';
import type { Findings } from '../../../kit/checks.js';
import { anyFailed, must, should } from '../../../kit/checks.js';
import type { Check, Step } from '../../../kit/plan.js';
import { approve, harmless, type Steps } from '../../../kit/steps.js';
import { linesIn, list, some } from '../../../kit/words.js';
import { TO_DEFINE, TO_LOAD, TO_REPLACE, toolSeries } from '../data-account.js';
import { mysqlProbe } from '../engine.js';
import { awaitStep, type Destination, surveyDestination } from './destination.js';
import { dropLoaded, loadDatabase, markLoaded } from './load.js';
import { restorePrograms } from './programs.js';
import { compareUntouched, proveLoaded } from './prove.js';
import { swap, tidySwap } from './swap.js';

export interface LoadRequest {
  /** The names that must not be in use. */
  free: string[];
  /** The database that is replaced. */
  replaces?: string;
  /** Only this table of it. */
  table?: string;
  /** The programs that the steps run. */
  tools?: string[];
  /** It is loaded under its own name, and so gets its views, triggers, routines and events. */
  keepsName: boolean;
  without: string[];
}

export interface Load extends Findings {
  args: LoadRequest;
  destination: Destination;
  targets: Target[];
  displaced?: string;
  /** Before the swap, what has not changed is compared with production. */
  compares: boolean;
  /** It is a dump of format 1. */
  isReleased: boolean;
  /** The databases that the primary has. */
  taken: string[];
}

export async function surveyLoad(
  args: LoadRequest,
  readers: Readers,
): Promise<Findings & { destination?: Destination; taken: string[] }> {
  const { free, replaces, table, tools = ['mysql'], without } = args;
  const found = await surveyDestination(readers, without, [
    ...TO_LOAD,
    ...(replaces ? TO_REPLACE : args.keepsName ? TO_DEFINE : []),
  ]);
  if (!found.destination) return { ...found, taken: [] };
  const { name, version } = found.destination.primary;
  const primary = await readers.of(name);
  const taken = await readDatabaseNames(primary);
  const checks = [
    ...found.checks,
    ...(await checkTools(readers.cluster, tools, toolSeries(version))),
    checkFree(free, taken, name),
  ];
  if (replaces) {
    const children = table
      ? await readChildren(primary, replaces, table)
      : (await readForeignLinks(primary)).flatMap(({ db, other }) => (other === replaces ? db : []));
    checks.push(
      must(`No other ${table ? 'table' : 'database'} has foreign keys into it`, name, children.length === 0, {
        problem: 'Foreign keys from elsewhere refer to it',
        expected: 'none, for replace=',
        seen: `${some(children)} has`,
        remedy:
          'They would follow the displaced tables. Leave replace= out, and copy the rows back from the new database.',
      }),
    );
  }
  return { ...found, checks, taken };
}

export const loadProbe = mysqlProbe('landing', surveyLoad);

interface Asked extends Pick<LoadRequest, 'table' | 'without'> {
  as?: string;
  replace?: boolean;
  compare?: boolean;
}

/** Chooses the names. It gives the checks alone if one has failed. `isReleased` is for a dump of format 1. */
export async function planLoad(
  databases: string[],
  { as, table, replace, compare = true, without }: Asked,
  readers: Readers,
  isReleased = false,
): Promise<Load | { checks: Check[] }> {
  // One that is loaded under its own name has nothing to swap with.
  const keepsName = as !== undefined && as === databases[0];
  const replaces = replace && !keepsName ? databases[0] : undefined;
  const compares = replaces !== undefined && compare && !isReleased;
  const request = {
    replaces,
    table,
    keepsName,
    without,
    tools: linesIn([isReleased && 'mysql', compares && 'mysqlbinlog']),
  };
  const { destination, taken, checks, facts } = await surveyLoad({ ...request, free: as ? [as] : [] }, readers);
  if (!destination || anyFailed(checks)) return { checks };
  const targets = nameTargets(databases, as, taken).map((target) => ({ ...target, table }));
  const names = targets.map((target) => target.as);
  const displaced = replaces ? freeName(replaces, 'displaced', [...taken, ...names]) : undefined;
  const args = { ...request, free: displaced ? [...names, displaced] : names };
  return { checks, facts, args, destination, targets, displaced, compares, isReleased, taken };
}

export function warnOfParents({ targets, displaced }: Load, { databases }: Manifest): Check[] {
  const copies = displaced ? [] : targets.filter(({ db, as }) => db !== as).map(({ db }) => db);
  const parents = [...new Set(databases.flatMap((each) => (copies.includes(each.name) ? (each.parents ?? []) : [])))];
  return [
    should('It has no foreign keys into other databases', undefined, parents.length === 0, {
      problem: 'It has foreign keys into other databases',
      expected: 'none',
      seen: `some into ${some(parents)}`,
      remedy: 'The copy keeps them, so while it exists it can hold up a DELETE there.',
    }),
  ];
}

export function describeLoad({ destination, targets, displaced, isReleased }: Load, { databases }: Manifest): string[] {
  const size = (db: string): string => formatSize(databases.find(({ name }) => name === db)?.bytes ?? 0);
  const { db, as, table } = targets[0] as Target;
  const loaded = table
    ? `the table ${db}.${table} in ${as}`
    : `the tables of ${some(
        targets.map((each) => `${each.db} (about ${size(each.db)}) as ${each.as}`),
        10,
      )}`;
  const rest = displaced
    ? `After one more approval ${table ? `it takes the place of that in ${db}, which moves` : `they take the place of those in ${db}, which move`} to ${displaced}.`
    : db === as && !table
      ? 'Views, triggers and routines follow, and events, disabled.'
      : 'Views, triggers, routines and events are left out, since they would act on the original.';
  return [
    `${destination.primary.name} (primary): gets ${loaded}. ${rest}${isReleased ? '' : ' local_infile is on meanwhile.'}`,
    ...destination.effects,
  ];
}

/** `backup` is absent for what the run rebuilds. `loses` says what of the original a swap gives up. */
export function loadSteps(load: Load, from: { backup?: string; loses?: string }): Steps {
  const { destination, targets, displaced, compares } = load;
  const { paced } = destination;
  const { primary } = paced;
  const { backup, loses } = from;
  const loads = targets.map(
    ({ db, as, table }, index): Step => ({
      ...loadDatabase.call(`Load ${linesIn([db, table]).join('.')} into ${as} on ${primary}`, [primary], {
        ...paced,
        db,
        as,
        table,
        backup,
      }),
      undo: dropLoaded.call(`Drop ${as}`, [primary], { primary, as }),
      checkpoint: index === targets.length - 1,
      lengthy: 'resumes',
    }),
  );
  const names = targets.map(({ as }) => as);
  const marking: Step = {
    ...markLoaded.call(`Mark ${some(names)} as complete`, [primary], { primary, names }),
    undo: 'not-needed',
    cancelLeaves: describeUnmarked(names),
  };
  const reading = { lengthy: 'restarts', cancelLeaves: `${some(names)} is fully loaded, and stays.` } as const;
  const proof = { primary, targets, backup, swaps: displaced !== undefined };
  const proving = harmless(
    proveLoaded.call(`Compare ${some(names)} with what was recorded`, [primary], proof),
    reading,
  );
  const { db, as, table } = targets[0] as Target;
  const programs: Step | false = !table && {
    ...restorePrograms.call(`Create the views, triggers, routines and events that ${db} lacks`, [primary], {
      primary,
      db,
      backup,
    }),
    undo: 'not-needed',
  };
  if (!displaced) return [loads, marking, proving, db === as && programs, awaitStep(paced)];

  const what = table ? `the table ${db}.${table}` : `the tables of ${db}`;
  const args = { primary, db, as, table, displaced, backup, upToDate: loses === undefined };
  return [
    loads,
    marking,
    proving,
    compares &&
      harmless(compareUntouched.call(`Compare what has not changed since with ${db}`, [primary], args), reading),
    awaitStep(paced),
    approve({
      title: `Replace ${what} with ${table ? 'that' : 'those'} of ${as}`,
      confirm: `The swap locks ${what} for a moment, and keeps the old in ${displaced}. ${loses ?? `It is refused if ${linesIn([db, table]).join('.')} has been written to since it was rebuilt.`}`,
      recheck: loadProbe.expects({ ...load.args, free: [displaced] }, { Primary: load.facts.Primary ?? '' }),
      onRefusal: 'partial',
    }),
    { ...swap.call(`Swap the tables of ${list([db, as])}`, [primary], args), undo: 'point-of-no-return' },
    harmless(tidySwap.call('Drop what the swap left empty', [primary], args)),
    programs,
    awaitStep(paced),
  ];
}

export const adviseOnCopy = ({ targets, displaced }: Load): string =>
  `${displaced ? 'Unless the swap was made, take' : 'Take'} what you need from what is loaded in ${some(targets.map(({ as }) => as))}, or drop that. A new request loads another copy.`;

export const describeReversal = ({ displaced }: Load): string =>
  `On a failure or Cancel, what is half loaded is dropped.${displaced ? ` dbabot does not undo the swap, but the old tables stay in ${displaced}.` : ''}`;
