import { createReplicationAccount } from '../../../adapters/mysql/privileges.js';
import { ensureOpen } from '../../../adapters/mysql/write-mode.js';
import { mysqlAction } from '../lib/engine.js';

export const namePrimary = mysqlAction(
  'name-primary',
  async (args: { member: string; createsAccount: boolean }, context) => {
    const [primary] = await context.lock(args.member);
    await ensureOpen(primary);
    const account = context.cluster.replication;
    if (args.createsAccount && account) await createReplicationAccount(primary, account);
    await context.recordMembership(args.member, true);
    return { summary: `${args.member} is the primary.` };
  },
);
