import { ensureOpen } from '../../../adapters/mysql/write-mode.js';
import { Reverted } from '../../kit/action.js';
import { inBrief } from '../../kit/checks.js';
import { mysqlAction } from '../lib/engine.js';
import { proxiesOf } from '../lib/proxysql/views.js';
import { survey } from './survey.js';

export const openPrimary = mysqlAction('reopen', async (args: { primary: string }, context) => {
  await context.lock(...context.members);
  const [member] = await context.lock(args.primary);
  // The plan has passed those that it does not name.
  const without = context.cluster.members.map(({ name }) => name).filter((name) => !context.members.includes(name));
  // The proxies have a step of their own.
  const { checks, found } = await survey({ without: [...without, ...proxiesOf(context.cluster)] }, context.readers);
  const failed = checks.find(({ status }) => status === 'fail');
  if (failed || found?.primary.name !== args.primary) {
    const cause = failed ? inBrief(failed) : 'The replicas follow another member now.';
    throw new (context.resumed ? Error : Reverted)(`${cause} ${args.primary} was not opened.`);
  }
  await ensureOpen(member);
  return {
    summary: `${args.primary} is writable.`,
    figures: [{ label: args.primary, text: 'the one writable member' }],
  };
});
