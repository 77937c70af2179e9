import type { Readers } from '../../adapters/mysql/connection.js';
import { type LoginTrial, tryReplicationLogin } from '../../adapters/mysql/privileges.js';
import { MAX_REPLICATION_PASSWORD_BYTES } from '../../adapters/mysql/replication.js';
import type { Snapshot } from '../../adapters/mysql/snapshot.js';
import type { Check } from '../../workflows/contract.js';
import { must, probed } from '../checks.js';

const LOGIN_FAULTS: Partial<Record<LoginTrial, string>> = {
  'wrong-password': 'the password in the config is wrong',
  'no-account': 'there is no such account',
  'no-privilege': 'it lacks the REPLICATION SLAVE privilege',
};

export function checkReplicationAccount(readers: Readers, { name }: Snapshot): Promise<Check[]> {
  const title = 'Replication account';
  const { cluster } = readers;
  const remedy = `Correct clusters.${cluster.name}.replication in dbabot's config, or the account itself.`;
  const fault = (expected: string, seen: string): Check[] => [must(title, name, false, { expected, seen, remedy })];
  return probed(title, name, async () => {
    const account = cluster.replication;
    if (!account) return fault('a user and password to replicate with', 'none in the config');
    if (Buffer.byteLength(account.password.reveal()) > MAX_REPLICATION_PASSWORD_BYTES) {
      return fault(`a password of at most ${MAX_REPLICATION_PASSWORD_BYTES} bytes, MySQL's limit`, 'a longer one');
    }
    // An account that only the members may use cannot be tried from here, which is no fault.
    const trial = await tryReplicationLogin(cluster, await readers.of(name), account);
    const seen = LOGIN_FAULTS[trial];
    if (seen) return fault(`${account.user} to be able to replicate`, seen);
    return trial === 'works' ? [{ title, member: name, status: 'pass' }] : [];
  });
}
