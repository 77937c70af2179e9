/** Rules on tables. dbabot may not read their rows, so these go by their definitions and their files. */
import type { TableInfo } from '../../../../adapters/mysql/tables.js';
import { formatSize, percent } from '../../../../adapters/units.js';
import { list } from '../../../kit/words.js';
import type { Problem, Rules } from '../rule.js';
import type { Tables } from './snapshot.js';

const WORTH_RECLAIMING = 32 * 1024 ** 2;
/** The shapes in which UUIDs and hashes are kept. */
const RANDOM_KEY = /^(var)?(char\((32|36|40|64)\)|binary\((16|20|32)\))$/;

/** The largest first. */
const eachTable =
  (judge: (table: TableInfo, rowImage: string) => Problem | false) =>
  ({ tables, rowImage }: Tables): Problem[] =>
    tables
      .toSorted((a, b) => (b.space?.bytes ?? 0) - (a.space?.bytes ?? 0))
      .flatMap((table) => {
        const problem = judge(table, rowImage);
        return problem ? [{ ...problem, subject: table.name }] : [];
      });

export const tableRules: Rules<Tables> = {
  engine: eachTable(
    ({ engine }) =>
      engine !== 'InnoDB' && {
        severity: engine === 'MyISAM' ? 'critical' : 'warning',
        evidence: `Its engine is ${engine}, which is not crash-safe, and which a clone leaves empty.`,
        remedy: 'Convert it with ALTER TABLE … ENGINE=InnoDB.',
      },
  ),

  'primary-key': eachTable(
    ({ keyType }) =>
      keyType === undefined && {
        severity: 'warning',
        evidence: 'It has no primary key.',
        remedy: 'Add one. Without a key, a replica may scan the table for every changed row.',
      },
  ),

  'random-key': eachTable(
    ({ keyType = '' }) =>
      RANDOM_KEY.test(keyType) && {
        severity: 'advice',
        evidence: `Its primary key begins with a ${keyType}, as for a UUID or a hash.`,
        remedy:
          'If the values are random, writes slow down once the table outgrows the pool. Use an increasing key, such as UUIDv7.',
      },
  ),

  'large-values': eachTable(
    ({ largeColumns }, rowImage) =>
      largeColumns.length > 0 &&
      rowImage === 'FULL' && {
        severity: 'advice',
        evidence: `It has TEXT or BLOB in ${list(largeColumns.slice(0, 5))}, and binlog_row_image is FULL.`,
        remedy:
          'From about 8 KB a value moves off its page, and every update of the row logs it twice. Keep large values in a table of their own.',
      },
  ),

  'reclaimable-space': eachTable(
    ({ space }) =>
      space !== undefined &&
      space.free >= Math.max(WORTH_RECLAIMING, space.bytes / 4) && {
        severity: 'advice',
        evidence: `${formatSize(space.free)} of its file are free, ${percent(space.free / space.bytes)}.`,
        remedy:
          'If it will not grow back, rebuild it with OPTIMIZE TABLE or an online schema change. That needs room for a copy.',
      },
  ),
};
