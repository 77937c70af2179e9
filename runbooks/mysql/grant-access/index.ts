import { hasRole, isMandatory, readGrantsOf, readHostsOf } from '../../../adapters/mysql/accounts.js';
import { type MysqlCluster, ownUsersOf } from '../../../adapters/mysql/cluster.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { type Accounts, defineGrantAccess } from '../../kit/access/define-grant.js';
import { nameOfPrincipal } from '../../kit/access/grant.js';
import { anyFailed, must, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { list, namesOf, some } from '../../kit/words.js';
import { TO_GRANT, withDataReaders } from '../lib/data-account.js';
import { mysql } from '../lib/engine.js';
import { surveyDestination } from '../lib/load/destination.js';
import { grant, revoke } from './actions.js';

const survey: Accounts<Readers>['survey'] = async ({ account: asked, role, without }, readers) => {
  const { checks, destination } = await surveyDestination(readers, without, TO_GRANT);
  if (!destination) return { checks };
  const [{ cluster }, { paced, members }] = [readers, destination];
  return withDataReaders(cluster, async (data) => {
    const primary = await data.of(paced.primary);
    const hosts = await readHostsOf(primary, asked.name);
    const account = { name: asked.name, at: asked.at?.toLowerCase() ?? hosts[0] ?? '%' };
    const late = members.filter(({ channels: [channel] }) => channel?.delaySeconds);
    checks.push(
      checkAccount(asked, hosts, cluster),
      must('The role exists', paced.primary, (await readHostsOf(primary, role.name)).includes(role.at), {
        problem: 'The role does not exist',
        expected: nameOfPrincipal(role),
        seen: 'no such role',
        remedy: `Create it with CREATE ROLE, or correct clusters.${cluster.name}.access.`,
      }),
      should('Every member follows at once', undefined, late.length === 0, {
        problem: 'A delayed replica gets the role late, and keeps it late',
        expected: 'no delayed replica',
        seen: list(namesOf(late)),
        remedy: 'There the role comes and goes that much later, and sessions that hold it are not ended.',
      }),
    );
    if (anyFailed(checks)) return { checks };
    const effects = [
      `The role has: ${some(await readGrantsOf(primary, role), 8) || 'no privilege'}. A session turns it on with SET ROLE.`,
      `A session keeps a role that is revoked, so at the end every session of the user ${account.name} is ended, on every member.`,
    ];
    const holds = (await hasRole(primary, account, role)) || (await isMandatory(primary, role));
    const named = [...namesOf(members), ...without].filter((name) => namesOf(cluster.members).includes(name));
    return { checks, grantee: { account, holds, members: named, effects } };
  });
};

function checkAccount({ name, at }: { name: string; at?: string }, hosts: string[], cluster: MysqlCluster): Check {
  if (ownUsersOf(cluster).includes(name) || name.startsWith('mysql.') || name.startsWith('mysql_innodb_'))
    return must('An account of a person or an application', undefined, false, {
      problem: "That account is dbabot's or the server's own",
      expected: 'one whose sessions may be ended',
      seen: `${name}, which dbabot, replication or the server uses`,
      remedy: 'Name another with account=.',
    });
  const all = list(hosts.map((host) => `${name}@${host}`));
  return must(
    'The account exists',
    undefined,
    at === undefined ? hosts.length === 1 : hosts.includes(at.toLowerCase()),
    {
      problem: 'No account, or more than one, has that name',
      expected: `one account ${at === undefined ? name : `${name}@${at}`}`,
      seen: all || 'none',
      remedy: all ? 'Name one of those with account=.' : 'Correct account=. dbabot creates no account.',
    },
  );
}

export const mysqlGrantAccess = defineGrantAccess(mysql, { defaultPlace: '%', survey, grant, revoke });
