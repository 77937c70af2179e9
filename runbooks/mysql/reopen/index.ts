import { defineRunbook } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import { verifyEndpoint } from '../lib/endpoint.js';
import { mysql } from '../lib/engine.js';
import { route } from '../lib/traffic.js';
import { openPrimary } from './action.js';
import { survey } from './survey.js';

export const reopen = defineRunbook({
  name: 'reopen',
  engine: mysql,
  urgent: true,
  overtakes: () => true,
  summary: 'Make the primary writable again after it has restarted read-only, or was fenced.',
  example: 'reason="the primary has restarted"',
  params: {
    without: param.members('Replicas or proxies that do not answer, separated by commas.', { proxies: 'too' }),
  },
  survey,
  title: (_, { name }, found) => `Reopen ${found ? `${found.primary.name}, the primary of ${name},` : name} for writes`,

  describe: ({ primary: { name } }) => ({
    effects: `${name}: read-only → writable. Every replica follows it, and none has more from it than it has itself.`,
    confirm: `${name} takes writes again.`,
    risk: 'A server that dbabot does not know of, or that is left out, may be taking writes.',
    reversal: `fence makes ${name} read-only again.`,
  }),

  steps: ({ primary, members }, { without }, cluster) => [
    {
      ...openPrimary.call(`Make ${primary.name} writable`, members, { primary: primary.name }),
      undo: 'point-of-no-return',
    },
    route(primary.name, without),
    verifyEndpoint(cluster, primary),
  ],
  actions: [openPrimary],
});
