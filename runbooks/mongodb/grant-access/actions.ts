import { ConnectionLost } from '../../../adapters/errors.js';
import { CODE, hasCode, MongoConnections } from '../../../adapters/mongodb/connection.js';
import { readSetView } from '../../../adapters/mongodb/replica-set.js';
import { hasRole } from '../../../adapters/mongodb/users.js';
import { type Grant, keepTrying, nameOfPrincipal, revoked, stillHeld } from '../../kit/access/grant.js';
import { allDespiteFailures, pollUntil } from '../../kit/wait.js';
import { namesOf } from '../../kit/words.js';
import { dataAction, type MongoContext } from '../lib/engine.js';
import { findPrimary } from '../lib/through-primary.js';

const CATCH_UP_MS = 1000;

/** Sent even if the primary needs no change: only a majority's answer shows that no election will undo it. */
async function send(command: string, { account, role }: Grant, context: MongoContext): Promise<void> {
  await context.connections.of(await findPrimary(context)).change(account.at, {
    [command]: account.name,
    roles: [{ role: role.name, db: role.at }],
    writeConcern: { w: 'majority', wtimeout: 5000 },
  });
}

export const grant = dataAction('grant-role', async (args: Grant, context) => {
  await keepTrying(context, () => send('grantRolesToUser', args, context));
  return { summary: `${nameOfPrincipal(args.account)} has the role, also in sessions that are open.` };
});

export const revoke = dataAction('revoke-role', async (args: Grant, context) => {
  const members = context.members.filter((name) => namesOf(context.cluster.members).includes(name));
  // Once for each member, or the account could not work while another member holds the revoke up.
  const ended = new Set<string>();
  const attempt = async (): Promise<void> => {
    await send('revokeRolesFromUser', args, context).catch((error: unknown) =>
      hasCode(error, CODE.userNotFound, CODE.roleNotFound) ? undefined : Promise.reject(error),
    );
    const left = members.filter((name) => !ended.has(name));
    await allDespiteFailures(left.map(async (name) => (await endSessions(name, args, context)) && ended.add(name)));
  };
  await keepTrying(context, attempt, stillHeld(args));
  return revoked(
    args,
    members,
    members.filter((name) => !ended.has(name)),
  );
});

/** An operation that has begun goes on without the role. Returns false for a member that is down or delayed. */
async function endSessions(name: string, { account, role }: Grant, context: MongoContext): Promise<boolean> {
  const view = await MongoConnections.read(context.cluster, (readers) => readSetView(readers.of(name))).catch(
    (error: unknown) => (error instanceof ConnectionLost ? undefined : Promise.reject(error)),
  );
  if (!view || view.self.delayMs > 0) return false;
  const member = context.connections.of(name);
  if (!(await pollUntil(async () => !(await hasRole(member, account, role)), CATCH_UP_MS)))
    throw new Error(`The revoke has not reached ${name}.`);
  await member.change('admin', { killAllSessions: [{ user: account.name, db: account.at }] });
  return true;
}
