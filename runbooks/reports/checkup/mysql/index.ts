import { findDrift } from '../drift.js';
import { indexRules } from '../indexes.js';
import { apply, type Result, Unseen } from '../rule.js';
import { settingRules } from './setting-rules.js';
import type { MysqlSnapshot } from './snapshot.js';
import { tableRules } from './table-rules.js';
import { workloadRules } from './workload-rules.js';

export { takeSnapshot } from './snapshot.js';

const memberRules = { ...settingRules, ...workloadRules };
/** Where these differ, the same statement gives different results. */
const MEANING = [
  'transaction_isolation',
  'collation_server',
  'character_set_server',
  'sql_mode',
  'time_zone',
  'lower_case_table_names',
];

export const RULE_NAMES = [...Object.keys({ ...memberRules, ...tableRules, ...indexRules }), 'drift'];

export function judge({ cluster, members, tables }: MysqlSnapshot): Result[] {
  const sides = members.map(({ name, member }) => ({
    name,
    settings: member instanceof Unseen ? member : member.variables,
  }));
  return [
    ...members.flatMap(({ name, member }) => apply(memberRules, name, member)),
    ...apply(tableRules, cluster, tables),
    ...apply(indexRules, cluster, tables instanceof Unseen ? tables : tables.indexes),
    { rule: 'drift', subject: cluster, verdict: findDrift('mysql', sides, MEANING) },
  ];
}
