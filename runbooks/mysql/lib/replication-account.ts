import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { type LoginTrial, tryReplicationLogin } from '../../../adapters/mysql/privileges.js';
import { MAX_REPLICATION_PASSWORD_BYTES } from '../../../adapters/mysql/replication.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { must, probed } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';

const LOGIN_FAULTS: Partial<Record<LoginTrial, string>> = {
  'wrong-password': 'the password in the config is wrong',
  'no-account': 'there is no such account',
  'no-privilege': 'it lacks the REPLICATION SLAVE privilege',
};

const TITLE = 'Replication account';

function fault(cluster: MysqlCluster, member: string, expected: string, seen: string): Check[] {
  const remedy = `Correct clusters.${cluster.name}.replication in dbabot's config, or the account itself.`;
  return [must(TITLE, member, false, { problem: 'The replication account does not work', expected, seen, remedy })];
}

export function checkReplicationPassword(cluster: MysqlCluster, member: string): Check[] {
  const account = cluster.replication;
  if (!account) return fault(cluster, member, 'a user and password to replicate with', 'none in the config');
  return Buffer.byteLength(account.password.reveal()) > MAX_REPLICATION_PASSWORD_BYTES
    ? fault(
        cluster,
        member,
        `a password of at most ${MAX_REPLICATION_PASSWORD_BYTES} bytes, MySQL's limit`,
        'a longer one',
      )
    : [];
}

export function checkReplicationAccount(readers: Readers, { name }: Snapshot): Promise<Check[]> {
  const { cluster } = readers;
  return probed(TITLE, name, async () => {
    const account = cluster.replication;
    const faults = checkReplicationPassword(cluster, name);
    if (!account || faults.length > 0) return faults;
    // An account that only the members may use cannot be tried from here, which is no fault.
    const trial = await tryReplicationLogin(cluster, await readers.of(name), account);
    const seen = LOGIN_FAULTS[trial];
    if (seen) return fault(cluster, name, `${account.user} to be able to replicate`, seen);
    return trial === 'works' ? [{ title: TITLE, member: name, status: 'pass' }] : [];
  });
}

const TO_CREATE_ACCOUNT = ['CREATE USER', 'REPLICATION SLAVE', 'GRANT OPTION'];

/** For a new set, whose account may not exist yet. */
export async function surveyNewAccount(
  primary: Snapshot,
  readers: Readers,
): Promise<{ checks: Check[]; createsAccount: boolean }> {
  const { cluster } = readers;
  const trial =
    cluster.replication && (await tryReplicationLogin(cluster, await readers.of(primary.name), cluster.replication));
  if (trial !== 'no-account') return { checks: await checkReplicationAccount(readers, primary), createsAccount: false };
  const lacking = TO_CREATE_ACCOUNT.filter((privilege) => !primary.privileges.has(privilege));
  const creatable = must('The replication account can be created', primary.name, lacking.length === 0, {
    problem: 'The replication account cannot be created',
    expected: TO_CREATE_ACCOUNT.join(', '),
    seen: `${primary.account} lacks ${lacking.join(', ')}`,
    remedy: `Grant them for this run, or create ${cluster.replication?.user} on ${primary.name} yourself.`,
  });
  return { checks: [creatable, ...checkReplicationPassword(cluster, primary.name)], createsAccount: true };
}
