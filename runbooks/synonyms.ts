/** The words that DBAs know from other tools, and what dbabot has for each. The first is the likeliest. */

const MEANINGS: Record<string, string> = {
  sessions: 'processlist ps top currentop current-op locks blocked innotop',
  status: 'lag health topology replication replicas slave-status replica-status',
  queries: 'slow slowlog slow-log slow-queries digest',
  space: 'disk df du size',
  'find-transactions': 'binlog binlogs mysqlbinlog',
  plan: 'dry-run dryrun preview explain',
  runs: 'history jobs',
  checkup: 'advisor lint',
  'switchover failover': 'promote takeover',
  switchover: 'switch stepdown step-down demote reparent graceful-master-takeover',
  'rebuild-replica resync': 'reclone clone reseed rebuild reinit',
  'recover-database': 'pitr flashback point-in-time recover',
  'alter-table': 'alter ddl osc gh-ost pt-osc migrate',
  'alter-table compact': 'optimize defrag shrink',
  'rolling-restart': 'restart bounce upgrade patch',
  'repair-replica': 'skip errant start-slave start-replica',
  'verify-data': 'checksum',
  backup: 'dump snapshot',
  'import-table': 'import load csv',
  'set-variable': 'set',
  'grant-access': 'grant',
  fence: 'stonith',
};

export const meaningsOf = (word: string): string[] =>
  Object.entries(MEANINGS).flatMap(([names, words]) =>
    words.split(' ').includes(word.toLowerCase()) ? names.split(' ') : [],
  );
