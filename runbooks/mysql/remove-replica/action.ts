import { ensureFenced } from '../../../adapters/mysql/write-mode.js';
import { removeChannels } from '../lib/actions/relay-log.js';
import { refuseOnlyWriter } from '../lib/actions/roles.js';
import { mysqlAction } from '../lib/engine.js';

export const detach = mysqlAction('detach', async ({ member, alive }: { member: string; alive: boolean }, context) => {
  if (alive) {
    const [locked] = await context.lock(member);
    await refuseOnlyWriter(locked, context);
    await ensureFenced(locked);
    await removeChannels(locked, context);
  }
  await context.recordMembership(member, false);
  const text = alive ? 'out of the set, read-only, with its data' : 'out of the set, and not reached';
  return { summary: `${member} is ${text}.`, figures: [{ label: member, text }] };
});
