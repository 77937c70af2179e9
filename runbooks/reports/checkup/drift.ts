/** Settings that differ between servers, apart from those that are meant to. */

import type { EngineName } from '../../kit/cluster.js';
import type { Difference } from '../types.js';
import { type Problem, Unseen, type Verdict } from './rule.js';

export interface Side {
  name: string;
  settings: Record<string, string>;
}

/** Never shown, and so never compared. */
const SECRET = /(password|secret|token|passphrase)$|^init_(connect|replica|slave)$|^oidc/i;

/** Who and where a server is, the role that it has now, and how far it has got. */
const OWN: Record<EngineName, RegExp> = {
  mysql: new RegExp(
    `^(${[
      'server_(id|uuid)|hostname|report_(host|port|user)|(admin_|mysqlx_)?port|(admin|bind|mysqlx_bind)_address|(mysqlx_)?socket',
      '.*dir|.*_(file|basename)|.*_path|.*_directories|log_error|relay_log|(log_bin|relay_log)_index|.*ssl_(ca|cert|key)|secure_file_priv',
      '(super_)?read_only|rpl_semi_sync_(source|master|replica|slave)_enabled|gtid_(executed|purged|owned)|clone_valid_donor_list',
    ].join('|')})$`,
  ),
  mongodb: /^(saslHostName|diagnosticDataCollectionDirectoryPath|wiredTigerEngineRuntimeConfig)$/,
};

/** The server tunes these itself, or they are commands and not settings. */
const MOVING: Record<EngineName, RegExp> = {
  mysql:
    /^(innodb_(thread_sleep_delay|buffer_pool_(dump_now|load_now|load_abort)|monitor_(enable|disable|reset|reset_all))|wsrep_start_position)$/,
  mongodb: /^(storageEngine|wiredTiger)Concurrent(Read|Write)Transactions$/,
};

export function compare(engine: EngineName, sides: Side[]): Difference[] {
  const names = [...new Set(sides.flatMap(({ settings }) => Object.keys(settings)))].sort();
  return names
    .filter((name) => !OWN[engine].test(name) && !MOVING[engine].test(name) && !SECRET.test(name))
    .map((name) => ({ name, values: sides.map(({ settings }) => settings[name] ?? null) }))
    .filter(({ values }) => new Set(values).size > 1);
}

const LONGEST_VALUE = 80;

/** Members of different versions differ in much, so then only what both have is a finding. */
export function findDrift(
  engine: EngineName,
  members: { name: string; settings: Side['settings'] | Unseen }[],
  serious: string[] = [],
): Verdict {
  const sides = members.filter((member): member is Side => !(member.settings instanceof Unseen));
  const problems = compare(engine, sides)
    .filter(({ values }) => !values.includes(null))
    .map(
      ({ name, values }): Problem => ({
        severity: serious.includes(name) ? 'warning' : 'advice',
        subject: name,
        evidence: `${values.map((value, index) => `${sides[index]?.name} has ${value?.slice(0, LONGEST_VALUE) || 'nothing'}`).join(', ')}.`,
        remedy: 'Make them alike, or the cluster behaves differently once another member is the primary.',
      }),
    );
  const unread = members.find(({ settings }) => settings instanceof Unseen)?.settings as Unseen | undefined;
  return problems.length > 0 ? problems.sort((a, b) => b.severity.localeCompare(a.severity)) : unread;
}
