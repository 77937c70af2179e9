/** What the worker needs of its own to take a backup or to use one. */
import { Catalogue, type Entry } from '../../../adapters/backups/catalogue.js';
import type { ClusterBase } from '../../../adapters/cluster.js';
import { scratchRoom } from '../../../adapters/scratch.js';
import { describePlace } from '../../../adapters/storage/store.js';
import { findTool, versionOfTool } from '../../../adapters/tools.js';
import { formatSize } from '../../../adapters/units.js';
import type { Findings } from '../checks.js';
import { must, tried } from '../checks.js';
import type { Check, Facts } from '../plan.js';

/** A server's own files, and what it needs to build indexes. */
const SCRATCH_OVERHEAD_BYTES = 768 * 1024 ** 2;
const SCRATCH_FACTOR = 1.5;

export const storageFacts = ({ backups }: ClusterBase): Facts => ({
  'Backups are in': backups ? describePlace(backups.place) : 'no place',
});

export async function surveyCatalogue(cluster: ClusterBase): Promise<Findings & { entries: Entry[] }> {
  let entries: Entry[] = [];
  const finding = {
    expected: 'a folder or a bucket that the worker can use',
    remedy: "See backups in dbabot's config.",
  };
  const check = await tried(
    'The backups can be listed',
    { problem: 'The backups cannot be listed', ...finding },
    async () => {
      entries = await (await Catalogue.open(cluster)).list();
    },
  );
  return { entries, checks: [check], facts: storageFacts(cluster) };
}

/** With `series`, such as 8.4, each has to be of it. */
export function checkTools(cluster: ClusterBase, names: string[], series?: string): Promise<Check[]> {
  const remedy = "Install it on the worker's host, and name its folder under programs in dbabot's config.";
  return Promise.all(
    names.map((name) =>
      tried(
        `${name} can be run`,
        { problem: `${name} cannot be run`, expected: series ? `${name} ${series}` : name, remedy },
        async () => {
          const path = await findTool(cluster, name);
          const version = await versionOfTool(path);
          if (series && !version.startsWith(`${series}.`)) throw new Error(`${path} is version ${version}`);
        },
      ),
    ),
  );
}

export async function checkScratchRoom(cluster: ClusterBase, dataBytes: number): Promise<Check> {
  const [room, needed] = [await scratchRoom(cluster), dataBytes * SCRATCH_FACTOR + SCRATCH_OVERHEAD_BYTES];
  return must('There is enough scratch space', undefined, room >= needed, {
    problem: 'There is too little scratch space',
    expected: `${formatSize(needed)}, for ${formatSize(dataBytes)} of data`,
    seen: `${formatSize(room)} in ${cluster.scratch.folder}`,
    remedy: "Free some, or change scratch.folder or scratch.limit in dbabot's config.",
  });
}
