/** Rules on tables. dbabot may not read their rows, so these go by their definitions and their files. */

import { quoted } from '../../../../adapters/mysql/connection.js';
import type { Counter } from '../../../../adapters/mysql/schema/counters.js';
import type { TableInfo } from '../../../../adapters/mysql/tables.js';
import { formatSize, percent } from '../../../../adapters/units.js';
import { list } from '../../../kit/words.js';
import { given, type Problem, type Rules } from '../rule.js';
import { alter } from './fixes.js';
import type { Tables } from './snapshot.js';

const WORTH_RECLAIMING = 32 * 1024 ** 2;
/** The shapes in which UUIDs and hashes are kept. */
const RANDOM_KEY = /^(var)?(char\((32|36|40|64)\)|binary\((16|20|32)\))$/;
const NEARLY_FULL = { warning: 0.75, critical: 0.9 };

function judgeCounter({ db, table, column, declared, next, most, extras }: Counter): Problem {
  const wider = `BIGINT${/unsigned|bigint/.test(declared) ? ' UNSIGNED' : ''}`;
  const isWidest = declared.startsWith('bigint') && declared.includes('unsigned');
  return {
    subject: `${db}.${table}`,
    severity: next / most >= NEARLY_FULL.critical ? 'critical' : 'warning',
    evidence: `${column} (${declared}) has used ${percent(Math.min(1, next / most))} of its values.`,
    remedy: `At ${most.toLocaleString('en-US')} every insert fails. ${isWidest ? 'Find what made it jump, and renumber those rows.' : 'Widen it, and first any column that refers to it.'}`,
    fix: isWidest
      ? undefined
      : alter(`${db}.${table}`, `MODIFY ${quoted(column)} ${wider} NOT NULL AUTO_INCREMENT${extras}`),
  };
}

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
    ({ name, engine }) =>
      engine !== 'InnoDB' && {
        severity: engine === 'MyISAM' ? 'critical' : 'warning',
        evidence: `Its engine is ${engine}, which is not crash-safe, and which a clone leaves empty.`,
        remedy: 'Convert it to InnoDB.',
        fix: alter(name, 'ENGINE=InnoDB'),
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
    ({ name, space }) =>
      space !== undefined &&
      space.free >= Math.max(WORTH_RECLAIMING, space.bytes / 4) && {
        severity: 'advice',
        evidence: `${formatSize(space.free)} of its file are free, ${percent(space.free / space.bytes)}.`,
        remedy: 'If it will not grow back, rebuild it. That needs room for a copy.',
        fix: alter(name, 'FORCE'),
      },
  ),

  'auto-increment': ({ counters }) =>
    given(counters, (all) =>
      all
        .filter(({ next, most }) => next / most >= NEARLY_FULL.warning)
        .sort((a, b) => b.next / b.most - a.next / a.most)
        .map(judgeCounter),
    ),
};
