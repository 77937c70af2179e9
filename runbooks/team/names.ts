/**
 * The names that a team's own runbook cannot have. Nothing is ever added here: a later built-in gives way to a team's
 * runbook of its name, so that an upgrade never changes what a command does.
 */
export const TAKEN_NAMES: readonly string[] = [
  ...['switchover', 'failover', 'fence', 'reopen', 'resize-buffer-pool', 'rebuild-replica', 'create-replicaset'],
  ...['add-replica', 'rejoin-replica', 'remove-replica', 'set-variable', 'tune-flushing', 'rolling-restart', 'compact'],
  ...[
    'resync',
    'resize-cache',
    'backup',
    'restore',
    'recover-database',
    'import-table',
    'backups',
    'find-transactions',
  ],
  ...['help', 'clusters', 'status', 'checkup', 'diff', 'readiness', 'plan', 'fleet', 'runs', 'show', 'cancel', 'pause'],
  ...['resume', 'freeze', 'unfreeze', 'break-glass', 'review', 'audit'],
];

/** Every run or fleet takes these. */
const TAKEN_PARAMETERS = ['reason', 'at', 'canary', 'wave', 'soak', 'within', 'except'];

const NAME = /^[a-z][a-z0-9-]{0,39}$/;
const RULE = 'up to 40 lower-case letters, digits and dashes, beginning with a letter';

/** Each completes the sentence "expected ...", if the name will not do. */
export function faultOfName(name: string): string | undefined {
  if (!NAME.test(name)) return RULE;
  return TAKEN_NAMES.includes(name) ? `another name, since dbabot has a ${name} of its own` : undefined;
}

export function faultOfParameterName(name: string): string | undefined {
  if (!NAME.test(name)) return RULE;
  return TAKEN_PARAMETERS.includes(name) ? `another name, since every run or fleet takes ${name}=` : undefined;
}
