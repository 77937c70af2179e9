/** A physical backup as the donor of a clone. A scratch server opens it, and listens for the one member. */

import type { Address } from '../../../../adapters/address.js';
import { dataBytes, type Manifest, type StoredFile } from '../../../../adapters/backups/manifest.js';
import { canClone } from '../../../../adapters/mysql/clone.js';
import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import { GtidSet } from '../../../../adapters/mysql/gtid-set.js';
import { scratchMysql } from '../../../../adapters/mysql/scratch-server.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { readPurged } from '../../../../adapters/mysql/transactions.js';
import { isListening, removeScratch, withScratch } from '../../../../adapters/scratch.js';
import type { Bytes } from '../../../../adapters/streams.js';
import { chooseBackup } from '../../../kit/backups/choose.js';
import { openSource } from '../../../kit/backups/restore-actions.js';
import { checkScratchRoom, checkTools } from '../../../kit/backups/survey.js';
import { type Findings, must } from '../../../kit/checks.js';
import { checkMysqldClones } from '../backups/checks.js';
import type { MysqlContext } from '../engine.js';

export async function surveySeed(
  backup: string,
  { member, primary }: Record<'member' | 'primary', Snapshot>,
  cluster: MysqlCluster,
): Promise<Findings & { manifest?: Manifest }> {
  const { manifest, checks, facts } = await chooseBackup(cluster, backup);
  if (!manifest) return { checks, facts };
  const [position, remedy] = [
    GtidSet.parse(manifest.method === 'clone' ? manifest.position : ''),
    'Name another, or leave from= out.',
  ];
  checks.push(
    must(
      'The backup is a clone of this version',
      member.name,
      manifest.method === 'clone' && canClone(manifest.version ?? '', member.version),
      {
        problem: 'The backup is not a clone of this version',
        expected: `one taken with method=clone, of MySQL ${member.version}`,
        seen: `a ${manifest.method}${manifest.version ? ` of ${manifest.version}` : ''}`,
        remedy,
      },
    ),
    must("The backup is of this set's history", primary.name, primary.executed.contains(position), {
      problem: 'The backup is of another history',
      expected: `only transactions that ${primary.name} has`,
      seen: `also ${position.minus(primary.executed)}`.slice(0, 400),
      remedy,
    }),
    must(
      'The binary logs since are still there',
      primary.name,
      manifest.method !== 'clone' || position.contains(primary.purged),
      {
        problem: 'The binary logs since the backup are purged',
        expected: 'every transaction since the backup',
        seen: `${primary.purged.minus(position)} is purged`.slice(0, 400),
        remedy,
      },
    ),
    must('The member can be sent to the worker', undefined, cluster.scratch.address !== undefined, {
      problem: 'The member cannot reach the worker',
      expected: "scratch.address in dbabot's config",
      seen: 'none',
      remedy: "Name an address of the worker's host that members can reach.",
    }),
    await checkMysqldClones(cluster, member.version),
    ...(await checkTools(cluster, ['tar'])),
    await checkScratchRoom(cluster, dataBytes(manifest.databases)),
  );
  return { checks, facts, manifest };
}

/** The donor is there for as long as `work` takes. */
export async function withSeed<Result>(
  { backup, primary }: { backup: string; primary: string },
  context: MysqlContext,
  work: (address: Address) => Promise<Result>,
): Promise<Result> {
  const [{ cluster }, { catalogue, manifest }] = [context, await openSource(backup, context)];
  const { address } = cluster.scratch;
  if (!address) throw new Error("This worker's config has no scratch.address.");
  await context.confirmCurrent();
  await removeScratch(cluster);
  const onFraction = (fraction: number): void => context.progress({ text: 'unpacking the backup', fraction });
  const archive = (): Bytes => catalogue.read(backup, manifest.data as StoredFile, onFraction);
  const donor = await scratchMysql(cluster, await context.readers.of(primary), { archive, donatesAt: address });
  // It has its accounts, so the worker only sees whether it listens.
  return withScratch(cluster, { ...donor, connect: isListening }, context.signal, async () => {
    if (!GtidSet.parse(manifest.position).contains(await readPurged(await context.readers.of(primary))))
      throw new Error(`${primary} has purged binary logs that came after the backup.`);
    return work(address);
  });
}
