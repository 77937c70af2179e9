import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { hasRole, readDatabasesOf, readPrivilegesOf } from '../../../adapters/mongodb/users.js';
import { type Accounts, defineGrantAccess } from '../../kit/access/define-grant.js';
import { nameOfPrincipal } from '../../kit/access/grant.js';
import { anyFailed, must, should } from '../../kit/checks.js';
import { list, namesOf, some } from '../../kit/words.js';
import { TO_GRANT, withDataReaders } from '../lib/data-account.js';
import { mongodb } from '../lib/engine.js';
import { surveyThrough } from '../lib/through-primary.js';
import { grant, revoke } from './actions.js';

const survey: Accounts<MongoConnections>['survey'] = async ({ account: { name, at }, role, without }, readers) => {
  const { checks, through } = await surveyThrough(without, TO_GRANT, readers);
  if (!through) return { checks };
  const { cluster } = readers;
  return withDataReaders(cluster, async (data) => {
    const primary = data.of(through.primary.name);
    const [databases, privileges] = [await readDatabasesOf(primary, name), await readPrivilegesOf(primary, role)];
    const all = list(databases.map((db) => `${name}@${db}`));
    const late = through.members.filter(({ view }) => view.self.delayMs > 0);
    checks.push(
      must('An account of a person or an application', undefined, ![cluster.user, cluster.data.user].includes(name), {
        problem: "That account is dbabot's own",
        expected: 'one whose sessions may be ended',
        seen: `${name}, which dbabot uses`,
        remedy: 'Name another with account=.',
      }),
      must('The account exists', undefined, at === undefined ? databases.length === 1 : databases.includes(at), {
        problem: 'No account, or more than one, has that name',
        expected: `one account ${at === undefined ? name : `${name}@${at}`}`,
        seen: all || 'none',
        remedy: all ? 'Name one of those with account=.' : 'Correct account=. dbabot creates no account.',
      }),
      must('The role exists', primary.member, privileges !== undefined, {
        problem: 'The role does not exist',
        expected: nameOfPrincipal(role),
        seen: 'no such role',
        remedy: `Create it with createRole, or correct clusters.${cluster.name}.access.`,
      }),
      should('Every member follows at once', undefined, late.length === 0, {
        problem: 'A delayed member gets the role late, and keeps it late',
        expected: 'no delayed member',
        seen: list(namesOf(late)),
        remedy: 'There the role comes and goes that much later.',
      }),
    );
    if (!privileges || anyFailed(checks)) return { checks };
    const account = { name, at: at ?? (databases[0] as string) };
    const effects = [
      `The role has: ${
        privileges
          .slice(0, 4)
          .map(({ on, actions }) => `${some(actions, 8)} on ${on}`)
          .join('; ') || 'no privilege'
      }${privileges.length > 4 ? '; and more' : ''}.`,
      "At the end the account's sessions are ended on every member, with their operations, cursors and transactions.",
    ];
    const members = [...namesOf(through.members), ...without];
    return { checks, grantee: { account, holds: await hasRole(primary, account, role), members, effects } };
  });
};

export const mongodbGrantAccess = defineGrantAccess(mongodb, { defaultPlace: 'admin', survey, grant, revoke });
