/** What the runbooks that change tables, collections and indexes share. */

import { formatDuration } from '../../adapters/units.js';
import { type Parameter, param } from './parameters.js';

export interface TableName {
  db: string;
  table: string;
}

export const tableParam = (description: string, form = 'database.table'): Parameter<TableName> =>
  param.custom({ kind: 'name', description }, form, (text) => {
    const [, db, table] = /^`?([^.`]+)`?\.`?([^`]+)`?$/.exec(text) ?? [];
    return db && table ? { db, table } : undefined;
  });

export const lockWaitParam = param
  .duration('How long to go on trying for a lock that others hold.', { min: '1s', max: '24h' })
  .default('10min');

/** Such as "40%, about 3 min left". */
export function describeShare(fraction: number, workedMs: number): string {
  const done = `${Math.floor(fraction * 100)}%`;
  if (fraction < 0.01 || fraction >= 1) return done;
  const leftMs = (workedMs * (1 - fraction)) / fraction;
  const unit = leftMs > 90_000 ? 60_000 : 1000;
  return `${done}, about ${formatDuration(Math.ceil(leftMs / unit) * unit)} left`;
}
