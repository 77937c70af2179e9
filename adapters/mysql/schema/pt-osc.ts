/** Starts pt-online-schema-change so that it only copies: the swap and the tidying up are left to the caller. */

import { withoutValues } from '../../errors.js';
import { FILE_PATHS, lastLine, Program } from '../../program.js';
import { Secret } from '../../secret.js';
import { endingWithWorker, findTool } from '../../tools.js';
import { optionFiles } from '../clients.js';
import type { MysqlCluster } from '../cluster.js';
import type { Table } from './indexes.js';

export const PT_OSC = 'pt-online-schema-change';

export interface CopyJob extends Table {
  member: string;
  change: string;
  copy: string;
  /** The named lock that the tool takes, by which a later attempt finds and ends it. */
  lock: string;
  /** It begins only while this connection holds this lock. */
  owner: { lock: string; id: number };
  /** It waits while more threads than this are running, and gives up at four times as many. */
  mostThreads: number;
}

/** Once its connection is killed it has lost the lock, so it must not make another. */
const PLUGIN = `package pt_online_schema_change_plugin;
sub new { my ($class, %args) = @_; bless \\%args, $class }
sub init {
  my $dbh = shift->{cxn}->dbh;
  my (undef, $cipher) = $dbh->selectrow_array("SHOW SESSION STATUS LIKE 'Ssl_cipher'");
  die "Error: its database driver did not use TLS\\n" if $ENV{NEEDS_TLS} && !$cipher;
  $dbh->selectrow_array('SELECT GET_LOCK(?, 5)', undef, $ENV{LOCK})
    && $dbh->selectrow_array('SELECT IS_USED_LOCK(?) = ?', undef, $ENV{OWNER_LOCK}, $ENV{OWNER})
    or die "Error: another attempt has taken over\\n";
  no warnings 'redefine';
  *DBI::connect = sub { die "Error: the connection was lost\\n" };
}
1;
`;

/** The driver may be built on MariaDB's library, which does not know ssl-mode. */
const MARIADB_TLS = { verify: ['ssl-verify-server-cert=1'], required: ['ssl-enforce=1'], off: [] };

export async function startCopy(cluster: MysqlCluster, job: CopyJob): Promise<Program> {
  const options = [
    ...['execute', `alter=${job.change}`, `new-table-name=${job.copy}`, `plugin=${FILE_PATHS[2]}`],
    ...['no-swap-tables', 'no-drop-triggers', 'no-drop-new-table'],
    // The plan has judged these, and the copy is compared before the swap.
    ...['no-check-alter', 'no-check-unique-key-change'],
    // The caller watches the replicas. The version check would call Percona.
    ...['recursion-method=none', 'no-version-check'],
    // A chunk's rows are locked while it is copied.
    ...['chunk-time=0.2', 'progress=time,1', 'set-vars=lock_wait_timeout=1,wait_timeout=31536000'],
    ...[`max-load=Threads_running=${job.mostThreads}`, `critical-load=Threads_running=${4 * job.mostThreads}`],
    'tries=create_triggers:1000000:2,copy_rows:600:1',
  ].map((option) => `--${option}`);
  const source = `F=${FILE_PATHS[0]},D=${job.db},t=${job.table},A=utf8mb4`;
  return Program.start({
    command: endingWithWorker([await findTool(cluster, PT_OSC), ...options, source]),
    files: [...optionFiles({ cluster, member: job.member }, MARIADB_TLS[cluster.tls]), new Secret(PLUGIN)],
    env: {
      LOCK: job.lock,
      OWNER_LOCK: job.owner.lock,
      OWNER: String(job.owner.id),
      NEEDS_TLS: cluster.tls === 'off' ? '' : '1',
      // Its arguments and its output are UTF-8.
      PERL_UNICODE: 'AS',
    },
    secrets: [cluster.data.password],
  });
}

/** A name has to pass through the tool's DSN and its driver's, neither of which can quote. */
export const canName = ({ db, table }: Table): boolean => /^[\p{L}\p{N}_$-]+$/u.test(db + table);

/** Nothing before it has begun to copy rows. */
export function readShareCopied(output: string): number | undefined {
  const percent = [...output.matchAll(/^Copying .*: +(\d+)% /gm)].at(-1)?.[1];
  return percent ? Number(percent) / 100 : /Copying approximately/.test(output) ? 0 : undefined;
}

/** Its errors go on to quote statements and keys. */
export function causeIn(output: string): string {
  const lines = withoutValues(output).split('\n');
  const cause =
    lines.findLast((line) => /^ +Message: /.test(line)) ?? lines.findLast((line) => /error|cannot/i.test(line));
  return lastLine(
    (cause ?? output).replace(/^.*(Message|failed): | (\[for Statement|with values|at \S+ line \d).*/g, ''),
  );
}
