import { hasRole, readSessionsOf } from '../../../adapters/mysql/accounts.js';
import { quoted } from '../../../adapters/mysql/connection.js';
import type { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { readChannels } from '../../../adapters/mysql/replication.js';
import { kill } from '../../../adapters/mysql/sessions.js';
import { awaitApplied, readExecuted } from '../../../adapters/mysql/transactions.js';
import { count } from '../../../adapters/units.js';
import { type Grant, keepTrying, nameOfPrincipal, revoked, stillHeld } from '../../kit/access/grant.js';
import { allDespiteFailures } from '../../kit/wait.js';
import { namesOf } from '../../kit/words.js';
import { findPrimary } from '../lib/actions/roles.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import { describeThreads, isRunning } from '../lib/set/checks.js';
import { isSilence } from '../lib/set/unreadable.js';

const CATCH_UP_MS = 1000;

const valuesOf = ({ role, account }: Grant): string[] => [role.name, role.at, account.name, account.at];

export const grant = mysqlAction('grant-role', (args: Grant, context) =>
  keepTrying(context, async () => {
    const primary = await context.lockData(await findPrimary(context));
    if (!(await hasRole(primary, args.account, args.role))) await primary.change('GRANT ?@? TO ?@?', valuesOf(args));
    const role = args.role.at === '%' ? quoted(args.role.name) : `${quoted(args.role.name)}@${quoted(args.role.at)}`;
    return { summary: `${nameOfPrincipal(args.account)} has the role. A session turns it on with SET ROLE ${role}.` };
  }),
);

export const revoke = mysqlAction('revoke-role', async (args: Grant, context) => {
  const members = context.members.filter((name) => namesOf(context.cluster.members).includes(name));
  // Once for each member, or the account could not work while another member holds the revoke up.
  const ended = new Map<string, number>();
  let position: GtidSet | undefined;
  const attempt = async (): Promise<void> => {
    const primary = await context.lockData(await findPrimary(context));
    const holds = await hasRole(primary, args.account, args.role);
    if (holds) await primary.change('REVOKE ?@? FROM ?@?', valuesOf(args));
    // Kept from try to try, or a replica that is always a little behind would never reach it.
    const reached = holds || !position ? await readExecuted(primary) : position;
    position = reached;
    const endOn = async (member: string): Promise<void> => {
      const amount = ended.get(member) ?? (await endSessions(member, reached, args, context));
      if (amount !== undefined) ended.set(member, amount);
    };
    await allDespiteFailures(members.map(endOn));
  };
  await keepTrying(context, attempt, stillHeld(args));
  const [value, later] = [[...ended.values()].reduce((a, b) => a + b, 0), members.filter((name) => !ended.has(name))];
  return revoked(args, members, later, [{ label: 'Ended', text: count(value, 'session'), value }]);
});

/** Nothing for a member that is down, and so has no session, or that is delayed. */
async function endSessions(
  name: string,
  position: GtidSet,
  args: Grant,
  context: MysqlContext,
): Promise<number | undefined> {
  const reader = await context.readers
    .of(name)
    .catch((error: unknown) => (isSilence(error) ? undefined : Promise.reject(error)));
  const [channel] = reader ? await readChannels(reader) : [];
  if (!reader || channel?.delaySeconds) return undefined;
  // One that is behind may have the grant still to come. One that has stopped will get both at once.
  const isSettled = (channel && !isRunning(channel)) || (await awaitApplied(reader, position, CATCH_UP_MS));
  const member = await context.lockData(name);
  if (!isSettled || (await hasRole(member, args.account, args.role)))
    throw new Error(`The revoke has not reached ${name}${channel ? `: ${describeThreads(channel)}` : ''}.`);
  const sessions = await readSessionsOf(reader, args.account.name);
  for (const id of sessions) await kill(member, 'CONNECTION', id);
  return sessions.length;
}
