/** The part of `restore` that is the same for every engine: its parameters, and the choice of the backup. */

import type { Manifest } from '../../../adapters/backups/manifest.js';
import { anyFailed, type Findings, must } from '../checks.js';
import type { Cluster } from '../cluster.js';
import { type Definition, defineRunbook, type Survey } from '../define.js';
import type { ClusterReaders } from '../engine.js';
import { param, type ValuesOf } from '../parameters.js';
import type { Check } from '../plan.js';
import type { Runbook } from '../runbook.js';
import { linesIn, namesOf, some } from '../words.js';
import { chooseBackup } from './choose.js';
import { newName } from './names.js';
import { removeRebuilt, restoreByHook, verifyBackup } from './restore-actions.js';
import { hookProbe, restoringByHook } from './restore-by-hook.js';

export const compareParam = param
  .boolean('Before a swap, refuse a copy that differs from production where nothing has changed. Default: yes.')
  .optional();

const params = {
  db: param.string('The database to restore. Default: all that the backup holds.').optional(),
  table: param.string('MySQL only: just this table of the database.').optional(),
  backup: param
    .string('The backup, as the command backups names it. Default: the newest that holds the database.')
    .optional(),
  as: newName('The new name. Default: the old one with _restored.').optional(),
  replace: param
    .boolean("MySQL only: after one more approval, swap it for the original's tables, which are kept.")
    .optional(),
  compare: compareParam,
  without: param.members('Members not to wait for, separated by commas.'),
};

type Params = ValuesOf<typeof params>;

export interface RestoreRequest extends Params {
  manifest: Manifest;
  databases: string[];
  /** What choosing the backup found. */
  catalogue: Findings;
}

const heading = {
  name: 'restore',
  summary: 'Load a backup into the cluster, under a new name.',
  single: true,
  causes: ['lag' as const],
  example: 'db=shop',
  params,
  title: ({ db, table }: Params, { name }: Cluster): string =>
    `Restore ${(db ?? table) ? `${linesIn([db, table]).join('.')} in ` : ''}${name} from a backup`,
};

const choose = ({ db, backup }: Params, cluster: Cluster): ReturnType<typeof chooseBackup> =>
  chooseBackup(cluster, backup, {
    what: `that holds ${db ?? 'a database'}`,
    suits: ({ method, databases }) => method === 'hook' || databases.some(({ name }) => name === (db ?? name)),
  });

type Loader<Connections extends ClusterReaders, Found> = {
  survey(request: RestoreRequest, readers: Connections): Promise<Survey<Found>>;
} & Pick<
  Definition<typeof params, Connections, Found>,
  'engine' | 'describe' | 'steps' | 'cleanUps' | 'actions' | 'probes'
>;

export function defineRestore<Connections extends ClusterReaders, Found>(loader: Loader<Connections, Found>): Runbook {
  const byHook = defineRunbook({ ...heading, engine: loader.engine, ...restoringByHook });
  const fromDump = defineRunbook<typeof params, Connections, Found>({
    ...heading,
    ...loader,
    async survey(given, readers) {
      const { manifest, ...catalogue } = await choose(given, readers.cluster);
      if (!manifest) return catalogue;
      const held = namesOf(manifest.databases);
      const request = { ...given, manifest, catalogue, databases: held.filter((name) => name === (given.db ?? name)) };
      const mistakes = checkRequest(request, held, readers.cluster);
      return anyFailed(mistakes) ? { checks: [...catalogue.checks, ...mistakes] } : loader.survey(request, readers);
    },
  });
  return {
    ...fromDump,
    actions: [...fromDump.actions, verifyBackup, removeRebuilt, restoreByHook],
    probes: [...fromDump.probes, hookProbe],
    async plan(given, cluster) {
      const { manifest } = await choose(given as Params, cluster);
      return (manifest?.method === 'hook' ? byHook : fromDump).plan(
        { ...given, backup: manifest?.name ?? given.backup },
        cluster,
      );
    },
  };
}

const checkRequest = (
  { db, table, as, replace, databases, manifest }: RestoreRequest,
  held: string[],
  cluster: Cluster,
): Check[] => [
  must('The backup holds the database', undefined, databases.length > 0, {
    problem: 'The backup lacks the database',
    expected: db ?? 'a database',
    seen: `${manifest.name} holds ${some(held, 20) || 'none'}`,
    remedy: 'Correct db=, or name another backup with backup=.',
  }),
  must('It is one database', undefined, databases.length < 2 || !(as || replace || table), {
    problem: 'That is more than one database',
    expected: 'one, for as=, table= and replace=',
    seen: some(databases),
    remedy: 'Name it with db=.',
  }),
  must('One table can be restored', undefined, !table || cluster.engine === 'mysql', {
    problem: 'One collection cannot be restored alone',
    expected: 'a MySQL cluster, for table=',
    seen: 'MongoDB',
    remedy: 'Restore the database under a new name, and copy the collection from there.',
  }),
  must('It can be replaced', undefined, !replace || cluster.engine === 'mysql', {
    problem: 'It cannot be replaced',
    expected: 'a MySQL cluster, for replace=',
    seen: 'MongoDB, which cannot swap databases in one step',
    remedy: 'Restore under a new name. If the original is gone, give its name with as=.',
  }),
];
