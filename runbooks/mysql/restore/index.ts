import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { formatTime } from '../../../adapters/units.js';
import type { Gate, Plan } from '../../../workflows/contract.js';
import { some } from '../../checks.js';
import { verifyStep } from '../../restore/actions.js';
import { chooseBackup, describeBackup } from '../../restore/choose.js';
import type { RestoreRequest } from '../../restore/index.js';
import { type Findings, refusal } from '../../runbook.js';
import { behind } from '../../steps.js';
import { mysqlProbe } from '../define.js';
import { retryGate, sameServers } from '../identity.js';
import {
  chooseLanding,
  describeLanding,
  describeReversal,
  type LandingArgs,
  landingActions,
  landingProbe,
  landingSteps,
  surveyLanding,
  warnOfParents,
} from './steps.js';

const together = (...found: Findings[]): Findings => ({
  checks: found.flatMap(({ checks }) => checks),
  facts: Object.assign({}, ...found.map(({ facts }) => facts)),
});

const surveyProbe = mysqlProbe('restore', async (args: LandingArgs & { backup: string }, readers) =>
  together(await chooseBackup(readers.cluster, args.backup), await surveyLanding(args, readers)),
);

export const actions = landingActions;
export const probes = [surveyProbe, landingProbe, sameServers];

export async function plan(request: RestoreRequest, cluster: MysqlCluster): Promise<Plan> {
  const { title, manifest, databases, chosen } = request;
  const landing = await Readers.use(cluster, (readers) => chooseLanding(databases, request, readers));
  if (!('destination' in landing)) return refusal(title, landing.checks);

  const backup = manifest.name;
  const { checks, facts } = together(chosen, landing);
  const { primary } = landing.destination;
  const gate: Gate = {
    title,
    confirm: `${some(landing.targets.map(({ as }) => as))} is created on ${primary.name}, and replicated.`,
    probe: surveyProbe.name,
    args: { ...landing.args, backup },
    facts,
    onRefusal: 'undo',
  };
  const loses = `What was written after ${formatTime(manifest.at)} is then only there.`;
  return {
    title,
    effects: [`From ${describeBackup(manifest)}.`, ...describeLanding(landing, manifest)],
    risk: 'Every member needs room for the copy and for its binary logs, which dbabot cannot see. Loading slows down for replica lag.',
    reversal: describeReversal(landing),
    checks: [...checks, ...warnOfParents(landing, manifest)],
    steps: behind(gate, [verifyStep(backup), ...landingSteps(landing, { backup, loses })]),
    always: [],
    retryGate: retryGate([primary]),
  };
}
