import { type SemiSync, setSemiSync } from '../../../../adapters/mysql/semi-sync.js';
import type { Step } from '../../../kit/plan.js';
import { RESTORES_SERVICE } from '../../../kit/steps.js';
import { list } from '../../../kit/words.js';
import { mysqlAction } from '../engine.js';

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

export const makeSemiSync = (primary: string): Step => ({
  ...configureSemiSync.call(`Make ${primary} semi-synchronous`, [primary], { [primary]: { source: true } }),
  ...RESTORES_SERVICE,
});
