import { dataBytes, type Manifest } from '../../../../adapters/backups/manifest.js';
import { canClone } from '../../../../adapters/mysql/clone.js';
import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import { readEncrypted } from '../../../../adapters/mysql/tablespaces.js';
import { findTool, versionOfTool } from '../../../../adapters/tools.js';
import { checkScratchRoom, checkTools } from '../../../kit/backups/survey.js';
import { should, tried } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import { some } from '../../../kit/words.js';
import { toolSeries } from '../data-account.js';
import { describeUnproven } from './on-scratch.js';

/** Whether the worker can run a scratch server with these databases of the backup on it. */
export async function checkScratch(
  manifest: Manifest,
  databases: string[] | undefined,
  like: { name: string; version: string },
  readers: Readers,
): Promise<Check[]> {
  const { cluster } = readers;
  const isPhysical = manifest.method === 'clone';
  const encrypted = (await readEncrypted(await readers.of(like.name))).filter(
    (name) => databases?.some((db) => name.startsWith(`${db}.`)) ?? true,
  );
  return [
    ...(await checkTools(cluster, ['mysqld', ...(manifest.contents ? [] : ['mysql'])], toolSeries(like.version))),
    ...(isPhysical ? await checkTools(cluster, ['tar']) : []),
    warnOfEncrypted(encrypted, like.name),
    await checkScratchRoom(cluster, dataBytes(manifest.databases, isPhysical ? undefined : databases)),
  ];
}

export const warnOfEncrypted = (encrypted: string[], member: string): Check =>
  should('A scratch server can hold every table', member, encrypted.length === 0, {
    problem: 'Encrypted tables cannot be recovered or verified',
    expected: 'no encrypted table, since it has no keyring',
    seen: some(encrypted),
    remedy: 'restore brings them back from a dump. recover-database and verify-backup cannot.',
  });

export const warnOfUnproven = (manifest: Manifest): Check =>
  should('What is loaded can be proven', undefined, manifest.contents !== undefined, {
    problem: 'What is loaded cannot be proven',
    expected: 'a backup with a checksum of each table',
    seen: describeUnproven(manifest),
    remedy: 'It can be loaded all the same. Every new backup has them.',
  });

export function checkMysqldClones(cluster: MysqlCluster, version: string): Promise<Check> {
  const finding = {
    expected: `a mysqld that can clone ${version}: before 8.0.37, of that very version`,
    remedy: "Install it on the worker's host, and name its folder under programs in dbabot's config.",
  };
  return tried('mysqld can be run', { problem: 'mysqld cannot be run', ...finding }, async () => {
    const ours = await versionOfTool(await findTool(cluster, 'mysqld'));
    if (!canClone(version, ours)) throw new Error(`version ${ours}`);
  });
}
