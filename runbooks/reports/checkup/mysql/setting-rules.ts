/** Rules on how a member is set up. */
import { formatSize } from '../../../../adapters/units.js';
import { DURABILITY, durabilityLoss } from '../../../mysql/lib/variables.js';
import type { Finding } from '../../types.js';
import { hostRules, hostSetting, hugePages } from '../host.js';
import { given, type Problem, type Rules, Unseen } from '../rule.js';
import { restartWith, set } from './fixes.js';
import type { Member } from './snapshot.js';

const GB = 1024 ** 3;

/** For a variable that has one right value. */
const wants =
  (name: string, value: string, severity: Finding['severity'], remedy: string, fix?: Finding['fix']) =>
  ({ variables }: Member): Problem | false =>
    variables[name] !== value && { severity, evidence: `${name} is ${variables[name]}.`, remedy, fix };

const isOnZfs = ({ host }: Member): boolean | undefined =>
  host instanceof Unseen || !host.filesystem ? undefined : host.filesystem === 'zfs';

export const settingRules: Rules<Member> = {
  durability: ({ variables }) =>
    DURABILITY.flatMap((name) => {
      const loss = durabilityLoss(name, variables[name] ?? '');
      return loss
        ? {
            severity: 'critical',
            evidence: `${name} is ${variables[name]}, so ${loss}.`,
            remedy: 'Set it to 1.',
            fix: set(name, 1),
          }
        : [];
    }),

  doublewrite(member) {
    const mode = member.variables.innodb_doublewrite;
    if (mode === 'ON' || mode === 'DETECT_AND_RECOVER' || isOnZfs(member)) return false;
    const disk =
      isOnZfs(member) === undefined ? 'dbabot cannot see whether the data is on ZFS' : 'the data is not on ZFS';
    const remedy =
      'Turn it on in the option file, and restart. Anywhere but on ZFS, a crash can leave a page half written.';
    return {
      severity: 'critical',
      evidence: `innodb_doublewrite is ${mode}, and ${disk}.`,
      remedy,
    };
  },

  'flush-method'(member) {
    const method = member.variables.innodb_flush_method ?? '';
    const wanted = isOnZfs(member) ? 'fsync' : 'O_DIRECT';
    // Which one is right depends on the file system.
    if (method.startsWith(wanted)) return hostSetting(member.host, 'filesystem', () => false);
    const remedy =
      wanted === 'fsync'
        ? 'Use fsync on ZFS.'
        : 'Use O_DIRECT, so that pages are not cached twice, unless the data is on ZFS.';
    return {
      severity: 'advice',
      evidence: `innodb_flush_method is ${method}.`,
      remedy,
      fix: restartWith({ innodb_flush_method: wanted }),
    };
  },

  'io-capacity': ({ name: member, variables, persistedIo }) =>
    Object.entries(persistedIo).flatMap(([name, value]) =>
      value === null || value === variables[name]
        ? []
        : {
            severity: 'warning',
            evidence: `${name} is ${variables[name]}, but ${value} is persisted.`,
            remedy: 'A restart may have clamped it. Set it again, and the next restart will not.',
            fix: { runbook: 'set-variable', params: { name, value, member } },
          },
    ),

  'pool-warm-up': (member) =>
    [
      wants(
        'innodb_buffer_pool_dump_at_shutdown',
        'ON',
        'advice',
        'Turn it on, or a restart begins with a cold pool.',
        set('innodb_buffer_pool_dump_at_shutdown', 'ON'),
      ),
      wants(
        'innodb_buffer_pool_load_at_startup',
        'ON',
        'advice',
        'Turn it on in the option file, or a restart begins with a cold pool.',
      ),
    ].flatMap((rule) => rule(member) || []),

  'pool-instances'({ pool: { size, instances } }) {
    const wanted = size >= 128 * GB && instances <= 8 ? 64 : size >= 8 * GB && instances < 8 ? 8 : undefined;
    const evidence = `innodb_buffer_pool_instances is ${instances}, for a pool of ${formatSize(size)}.`;
    const remedy = `Try ${wanted}. With few instances, many cores queue for the same mutexes.`;
    return (
      wanted !== undefined && {
        severity: 'advice',
        evidence,
        remedy,
        fix: restartWith({ innodb_buffer_pool_instances: wanted }),
      }
    );
  },

  'autoinc-lock-mode': wants(
    'innodb_autoinc_lock_mode',
    '2',
    'advice',
    'Set it to 2, so that bulk inserts do not block each other. That is safe with row-based logs.',
    restartWith({ innodb_autoinc_lock_mode: 2 }),
  ),
  'stats-on-metadata': wants(
    'innodb_stats_on_metadata',
    'OFF',
    'advice',
    'Turn it off, or listing tables recomputes their statistics.',
    set('innodb_stats_on_metadata', 'OFF'),
  ),
  'thread-concurrency': wants(
    'innodb_thread_concurrency',
    '0',
    'advice',
    'Set it to 0, unless a measurement chose this limit.',
    set('innodb_thread_concurrency', 0),
  ),

  numa: ({ memory, variables: { innodb_numa_interleave: interleaves } }) =>
    given(
      memory,
      (bytes) =>
        bytes > 128 * GB &&
        interleaves !== 'ON' && {
          severity: 'advice',
          evidence: `The host has ${formatSize(bytes)}, and innodb_numa_interleave is ${interleaves ?? 'not in this build'}.`,
          remedy: 'Turn it on in the option file, or one NUMA node can swap while another has room.',
        },
    ),

  isolation({ variables: { transaction_isolation: level } }) {
    const harm = { 'READ-UNCOMMITTED': 'reads what may be rolled back', SERIALIZABLE: 'makes plain reads take locks' }[
      level ?? ''
    ];
    const fix = set('transaction_isolation', 'REPEATABLE-READ');
    return (
      harm !== undefined && {
        severity: 'warning',
        evidence: `transaction_isolation is ${level}, which ${harm}.`,
        remedy: 'Use REPEATABLE-READ or READ-COMMITTED, unless the application relies on this.',
        fix,
      }
    );
  },

  collation: ({ variables: { collation_server: collation = '' } }) =>
    /^utf8mb4_(?!.*0900)/.test(collation) && {
      severity: 'advice',
      evidence: `collation_server is ${collation}.`,
      remedy:
        'For new schemas, prefer utf8mb4_0900_ai_ci, which compares faster. It sorts differently, and joins across collations cannot use an index.',
    },

  'open-files': ({ variables: { open_files_limit: limit, max_connections: connections } }) =>
    Number(limit) <= Number(connections) && {
      severity: 'warning',
      evidence: `open_files_limit is ${limit}, and max_connections is ${connections}.`,
      remedy: "Raise LimitNOFILE in mysqld's unit and restart it, or lower max_connections.",
    },

  'huge-pages': ({ host }) => hugePages(host),
  allocator: ({ host }) =>
    hostSetting(
      host,
      'allocator',
      (name) =>
        !name.includes('jemalloc') && {
          severity: 'advice',
          evidence: `mysqld allocates with ${name}.`,
          remedy: 'Preload jemalloc, which fragments less under many threads.',
        },
    ),
  ...hostRules,
};
