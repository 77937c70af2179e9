/** The file to import, as batches of rows. */

import type { Batch, Scanner } from '../../../adapters/csv/scanner.js';
import { LONGEST_ROW } from '../../../adapters/csv/scanner.js';
import { openText, type Text } from '../../../adapters/csv/text.js';
import { messageOf } from '../../../adapters/errors.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { openStore } from '../../../adapters/storage/open.js';
import { describePlace, OutsideStore, type Store, type StoredObject } from '../../../adapters/storage/store.js';
import { type Bytes, watched } from '../../../adapters/streams.js';
import { must } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';

/** Each becomes one transaction, small enough for a replica to apply in well under a second. */
const BATCH_BYTES = 1024 ** 2;

export interface ImportFile extends StoredObject {
  store: Store;
}

export async function findFile({ imports }: MysqlCluster, typed: string): Promise<ImportFile> {
  if (!imports) throw new Error("dbabot's config has no imports section");
  // The whole path will do, if it is in the right place.
  const place = `${describePlace(imports)}/`;
  const key = typed.startsWith(place) ? typed.slice(place.length) : typed.replace(/^\.\//, '');
  const store = await openStore(imports);
  const found = await store.stat(key);
  if (!found) throw new Error(`There is no file ${key} in ${describePlace(imports)}`);
  return { ...found, store };
}

export function explainUnusable(error: unknown, { imports }: MysqlCluster): Check {
  const place = imports && describePlace(imports);
  return must(
    error instanceof OutsideStore ? 'The file is in the configured place' : 'The file can be read',
    undefined,
    false,
    {
      problem: error instanceof OutsideStore ? 'The file is outside the configured place' : 'The file cannot be read',
      expected: `a CSV or TSV file, plain or gzipped${place ? `, in ${place}` : ''}`,
      seen: messageOf(error),
      remedy: place
        ? 'Put it there, and give its path from there with file=.'
        : "Name a folder or a bucket under imports in dbabot's config.",
    },
  );
}

export const readText = (
  { store, key }: ImportFile,
  encoding?: string,
  onBytes?: (length: number) => void,
): Promise<Text> =>
  openText(
    watched(store.read(key), ({ length }) => onBytes?.(length)),
    encoding,
  );

/** Ends after a batch that has a problem. */
export async function* batchesOf(text: Bytes, scanner: Scanner): AsyncGenerator<Batch> {
  const blocks: Buffer[] = [];
  let held = 0;
  for await (const block of text) {
    blocks.push(block);
    held += block.length;
    // A long row is read again only when it has doubled, or has passed the limit.
    if (held < Math.max(BATCH_BYTES, Math.min(scanner.unfinished, LONGEST_ROW - scanner.unfinished))) continue;
    const batch = scanner.scan(blocks.splice(0), false);
    held = 0;
    yield batch;
    if (batch.problem) return;
  }
  yield scanner.scan(blocks, true);
}
