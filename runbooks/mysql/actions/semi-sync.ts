import { type SemiSync, setSemiSync } from '../../../adapters/mysql/semi-sync.js';
import { list } from '../../checks.js';
import { mysqlAction } from '../define.js';

export const configureSemiSync = mysqlAction(
  'configure-semi-sync',
  async (byMember: Record<string, SemiSync>, context) => {
    for (const [name, settings] of Object.entries(byMember)) {
      const [member] = await context.lock(name);
      await setSemiSync(member, settings);
    }
    return { summary: `Semi-sync is set on ${list(Object.keys(byMember))}.` };
  },
);
