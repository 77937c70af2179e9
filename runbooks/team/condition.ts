/** A query, and what its answer has to be. */

import type { Cluster } from '../kit/cluster.js';
import type { Bindings } from '../kit/statement.js';
import { dialectOf, showValue } from './dialect.js';
import type { Condition } from './written.js';

const COMPARISONS: Record<string, (order: number) => boolean> = {
  '<=': (order) => order <= 0,
  '>=': (order) => order >= 0,
  '!=': (order) => order !== 0,
  '<': (order) => order < 0,
  '>': (order) => order > 0,
  '=': (order) => order === 0,
};

const isNumber = (text: string): boolean => /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text);

/** Nothing unless it is a value, or a comparison such as `< 5`. Only numbers have an order. */
export function readExpectation(expect: string): ((seen: string) => boolean) | undefined {
  const [, sign = '=', wanted = ''] = /^(<=|>=|!=|<|>|=)?\s*([\s\S]*)$/.exec(expect.trim()) ?? [];
  const orders = sign !== '=' && sign !== '!=';
  if (wanted === '' || (orders && !isNumber(wanted))) return undefined;
  return (seen) => {
    if (isNumber(seen) && isNumber(wanted)) return COMPARISONS[sign]?.(Number(seen) - Number(wanted)) ?? false;
    // NULL is not unequal to anything, as in SQL, so that a missing answer cannot pass.
    return !orders && (sign === '=' ? seen === wanted : seen !== wanted && seen !== 'NULL');
  };
}

export async function testCondition(
  { text, db, field, expect }: Omit<Condition, 'on'>,
  values: Bindings,
  member: string,
  cluster: Cluster,
): Promise<{ holds: boolean; seen: string }> {
  const rows = await dialectOf(cluster.engine).query(cluster, member, { text: text as never, values, db }, 2);
  const [row] = rows;
  if (!row || rows.length > 1) return { holds: false, seen: row ? 'more than one row' : 'no row' };
  const path =
    field === undefined ? [cluster.engine === 'mysql' ? (Object.keys(row)[0] ?? '') : 'n'] : field.split('.');
  const value = path.reduce<unknown>((inner, key) => (inner as Record<string, unknown> | undefined)?.[key], row);
  if (value === undefined) return { holds: false, seen: `no ${path.join('.')} in the answer` };
  const seen = showValue(value);
  return { holds: readExpectation(expect)?.(seen) ?? false, seen: seen.slice(0, 200) };
}
