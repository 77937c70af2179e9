import { z } from 'zod';
import { readCache, setCacheSize } from '../../../adapters/mongodb/cache.js';
import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { formatSize, parseSize } from '../../../adapters/units.js';
import type { Gate, Plan, Step } from '../../../workflows/contract.js';
import { anyFailed } from '../../checks.js';
import { memberList, optionalMember, optionalYesNo, parsedParameter } from '../../parameters.js';
import { noChecks, retryGate } from '../../retry.js';
import { type Runbook, refusal } from '../../runbook.js';
import { behind } from '../../steps.js';
import { mongoAction } from '../define.js';
import { type Given, type Sized, SMALLEST, survey, surveyProbe } from './survey.js';

function parseWanted(text: string): Given['size'] | undefined {
  const percent = Number(/^(\d+(?:\.\d+)?)\s*%$/.exec(text)?.[1]);
  if (percent > 0 && percent < 100) return { percent };
  const bytes = parseSize(text) ?? 0;
  return bytes >= SMALLEST ? { bytes } : undefined;
}

const params = z.object({
  size: parsedParameter(
    { kind: 'size', description: "A size such as 8G, or a share of the host's memory such as 40%." },
    'a size of at least 256M, or a percentage such as 40%',
    parseWanted,
  ),
  member: optionalMember('The one member to resize. Default: all.'),
  override: optionalYesNo('Allow more than half of memory. Default: no.'),
  without: memberList('Members to leave out, separated by commas.'),
});

const resize = mongoAction(
  'resize-cache',
  async ({ member, from, to }: { member: string; from: number; to: number }, context) => {
    const connection = context.connections.of(member);
    if ((await readCache(connection)).bytes !== to) await setCacheSize(connection, to);
    const { bytes } = await readCache(connection);
    if (bytes !== to) throw new Error(`The cache of ${member} is ${formatSize(bytes)}, not ${formatSize(to)}.`);
    const text = `${formatSize(from)} → ${formatSize(to)}, until it restarts`;
    return {
      summary: `The cache of ${member} is ${formatSize(to)}.`,
      figures: [{ label: `Cache of ${member}`, text, value: to }],
    };
  },
);

export const resizeCache: Runbook<typeof params, MongoCluster> = {
  name: 'resize-cache',
  engine: 'mongodb',
  summary: "Change WiredTiger's cache online, secondaries first. It lasts until a restart.",
  example: 'size=40%',
  params,
  plan,
  actions: [resize],
  probes: [surveyProbe, noChecks],
};

async function plan(given: Given, cluster: MongoCluster): Promise<Plan> {
  const title = `Resize the cache of ${given.member ? `${given.member} in ` : ''}${cluster.name}`;
  const { checks, facts, members } = await MongoConnections.read(cluster, (readers) => survey(given, readers));
  if (anyFailed(checks)) return refusal(title, checks);
  const effects = members.map(({ name, from, to, memory }) =>
    from === to
      ? `${name}: has ${formatSize(to)} already.`
      : `${name}: ${formatSize(from)} → ${formatSize(to)}, of the host's ${formatSize(memory)}.`,
  );
  const changing = members.filter(({ from, to }) => from !== to);
  if (changing.length === 0) return { ...refusal(title, checks), effects };

  const lasts =
    'This lasts only until a member restarts. To keep it, set storage.wiredTiger.engineConfig.cacheSizeGB in mongod.conf too.';
  const gate: Gate = { title, confirm: lasts, probe: surveyProbe.name, args: given, facts, onRefusal: 'undo' };
  const step = ({ name: member, from, to }: Sized): Step => ({
    ...resize.call(`Resize the cache of ${member} to ${formatSize(to)}`, [member], { member, from, to }),
    undo: resize.call(`Return the cache of ${member} to ${formatSize(from)}`, [member], { member, from: to, to: from }),
  });
  return {
    title,
    effects: [...effects, lasts],
    risk: riskOf(changing),
    reversal: 'On a failure or Cancel, the earlier sizes are restored.',
    checks,
    steps: behind(gate, changing.map(step)),
    always: [],
    retryGate,
  };
}

function riskOf(changing: Sized[]): string {
  const risks = changing.map(({ from, to }) =>
    to < from
      ? 'A smaller cache evicts at once, and operations on that member can stall until it has.'
      : 'A larger cache takes memory from the file cache, and from whatever else runs on its host.',
  );
  return [...new Set(risks)].join(' ');
}
