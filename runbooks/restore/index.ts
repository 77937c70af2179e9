/** One name for both engines. Each loads its dump in its folder of this name. */
import { z } from 'zod';
import type { Manifest } from '../../adapters/backups/manifest.js';
import type { Check, Plan } from '../../workflows/contract.js';
import { anyFailed, must, some } from '../checks.js';
import * as mongodb from '../mongodb/restore/index.js';
import * as mysql from '../mysql/restore/index.js';
import { memberList, optionalName, optionalYesNo } from '../parameters.js';
import { noChecks } from '../retry.js';
import { type Cluster, type Findings, type Runbook, refusal } from '../runbook.js';
import { removeRebuilt, restoreByHook, verifyBackup } from './actions.js';
import { hookProbe, planByHook } from './by-hook.js';
import { chooseBackup } from './choose.js';
import { optionalNewName } from './names.js';

const params = z.object({
  db: optionalName('The database to restore. Default: all that the backup holds.'),
  backup: optionalName('The backup, by its name in /dba backups. Default: the newest that holds the database.'),
  as: optionalNewName('The new name. Default: the old one with _restored.'),
  replace: optionalYesNo("MySQL only: after one more approval, swap it for the original's tables, which are kept."),
  without: memberList('Members not to wait for, separated by commas.'),
});

export interface RestoreRequest extends z.output<typeof params> {
  title: string;
  manifest: Manifest;
  databases: string[];
  /** What choosing the backup found. */
  chosen: Findings;
}

export const restore: Runbook<typeof params> = {
  name: 'restore',
  summary: 'Load a backup into the cluster, under a new name.',
  single: true,
  example: 'db=shop',
  params,
  plan,
  actions: [verifyBackup, removeRebuilt, restoreByHook, ...mysql.actions, ...mongodb.actions],
  probes: [hookProbe, noChecks, ...mysql.probes, ...mongodb.probes],
};

async function plan(given: z.output<typeof params>, cluster: Cluster): Promise<Plan> {
  const { db } = given;
  const title = `Restore ${db ? `${db} in ` : ''}${cluster.name} from a backup`;
  const { manifest, checks, facts } = await chooseBackup(cluster, given.backup, {
    what: `that holds ${db ?? 'a database'}`,
    suits: ({ method, databases }) => method === 'hook' || databases.some(({ name }) => name === (db ?? name)),
  });
  if (!manifest) return refusal(title, checks);
  if (manifest.method === 'hook') return planByHook(title, manifest, given, cluster);

  const held = manifest.databases.map(({ name }) => name);
  const request = {
    ...given,
    title,
    manifest,
    chosen: { checks, facts },
    databases: held.filter((name) => name === (db ?? name)),
  };
  const mistakes = checkRequest(request, held, cluster);
  if (anyFailed(mistakes)) return refusal(title, [...checks, ...mistakes]);
  return cluster.engine === 'mysql' ? mysql.plan(request, cluster) : mongodb.plan(request, cluster);
}

const checkRequest = (
  { db, as, replace, databases, manifest }: RestoreRequest,
  held: string[],
  cluster: Cluster,
): Check[] => [
  must('The backup holds the database', undefined, databases.length > 0, {
    expected: db ?? 'a database',
    seen: `${manifest.name} holds ${some(held, 20) || 'none'}`,
    remedy: 'Correct db=, or name another backup with backup=.',
  }),
  must('It is one database', undefined, databases.length < 2 || !(as || replace), {
    expected: 'one, for as= and replace=',
    seen: some(databases),
    remedy: 'Name it with db=.',
  }),
  must('It can be replaced', undefined, !replace || cluster.engine === 'mysql', {
    expected: 'a MySQL cluster, for replace=',
    seen: 'MongoDB, which cannot swap databases in one step',
    remedy: 'Restore under a new name. If the original is gone, give its name with as=.',
  }),
];
