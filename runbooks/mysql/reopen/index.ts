import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { ensureOpen } from '../../../adapters/mysql/write-mode.js';
import type { Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed } from '../../checks.js';
import { hooks, runHook } from '../../hooks.js';
import { memberList } from '../../parameters.js';
import type { Runbook } from '../../runbook.js';
import { Reverted, refusal } from '../../runbook.js';
import { behind } from '../../steps.js';
import { mysqlAction, mysqlProbe } from '../define.js';
import { awaitEndpoint, endpointStep } from '../endpoint.js';
import { retryGate, sameServers } from '../identity.js';
import { survey } from './survey.js';

const params = z.object({ without: memberList('Replicas that do not answer, separated by commas.') });

const surveyProbe = mysqlProbe('reopen', survey);

const open = mysqlAction('reopen', async (args: { primary: string }, context) => {
  await context.lock(...context.members);
  const [member] = await context.lock(args.primary);
  // The plan has passed those that it does not name.
  const without = context.cluster.members.map(({ name }) => name).filter((name) => !context.members.includes(name));
  const { checks, primary } = await survey({ without }, context.readers);
  const failed = checks.find(({ status }) => status === 'fail');
  if (failed || primary?.name !== args.primary) {
    const cause = failed
      ? `${failed.title} no longer holds: ${failed.seen}.`
      : 'The replicas follow another member now.';
    throw new (context.resumed ? Error : Reverted)(`${cause} ${args.primary} was not opened.`);
  }
  await ensureOpen(member);
  return {
    summary: `${args.primary} is writable.`,
    figures: [{ label: args.primary, text: 'the one writable member' }],
  };
});

export const reopen: Runbook<typeof params, MysqlCluster> = {
  name: 'reopen',
  engine: 'mysql',
  urgent: true,
  summary: 'Make the primary writable again after it has restarted read-only, or was fenced.',
  example: 'reason="db1 has restarted"',
  params,
  plan,
  actions: [open, runHook, awaitEndpoint],
  probes: [surveyProbe, sameServers],
};

async function plan({ without }: z.output<typeof params>, cluster: MysqlCluster): Promise<Plan> {
  const { checks, facts, primary, members } = await Readers.use(cluster, (readers) => survey({ without }, readers));
  if (anyFailed(checks) || !primary) return refusal(`Reopen ${cluster.name} for writes`, checks);
  const { name } = primary;
  const title = `Reopen ${name}, the primary of ${cluster.name}, for writes`;
  if (primary.writable) return { ...refusal(title, checks), effects: [`${name} is writable already.`] };
  const confirm = `${name} takes writes again.`;
  const gate: Gate = { title, confirm, probe: surveyProbe.name, args: { without }, facts, onRefusal: 'undo' };
  return {
    title,
    effects: [`${name}: read-only → writable. Every replica follows it, and none has more from it than it has itself.`],
    risk: 'A server that dbabot does not know of, or that is left out, may be taking writes.',
    reversal: `fence makes ${name} read-only again.`,
    checks,
    steps: behind(gate, [
      { ...open.call(`Make ${name} writable`, members, { primary: name }), undo: 'point-of-no-return' },
      hooks.route(cluster, name),
      endpointStep(cluster, primary),
    ]),
    always: [],
    retryGate: retryGate([primary]),
  };
}
