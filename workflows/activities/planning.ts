import { ApplicationFailure } from '@temporalio/activity';
import { withoutTables } from '../../runbooks/kit/attachments.js';
import { probed } from '../../runbooks/kit/checks.js';
import type { Plan } from '../../runbooks/kit/plan.js';
import { refusal } from '../../runbooks/kit/runbook.js';
import { resolveProcedure } from '../../runbooks/resolve.js';
import type { PreparedPlan } from '../contract/activities.js';
import { commandOf, type Fleet, type RunRequest } from '../contract/request.js';
import type { Signed } from '../contract/signing.js';
import { entryOf, type RunRecords } from '../contract/trail.js';
import { type Planned, planFleet } from '../fleet/plan.js';
import { timeToDecide } from '../policy/rules.js';
import { requestFor } from './fleet.js';
import { mentionHolder } from './holder.js';
import type { OnCluster } from './readiness.js';
import { mapClusters } from './readiness.js';
import {
  clusterToRead,
  currentAuthority,
  currentExecution,
  mustRecord,
  policiesFor,
  quorumFor,
  requestedRecord,
  type WorkerServices,
} from './services.js';

export async function preparePlan(
  services: WorkerServices,
  signed: Signed<RunRequest>,
  onCluster?: OnCluster,
): Promise<PreparedPlan> {
  const authority = currentAuthority(services);
  const request = authority.checkRequest(signed);
  await recordRequest(services, request);
  const { approvals } = quorumFor(services, request);
  const { plan, planHash } = await recordPlan(services, request, await planFor(services, request, onCluster));
  return {
    plan,
    planHash,
    seals: authority.seal(request, plan, planHash),
    approvalTimeoutMs: timeToDecide(policiesFor(services, request)),
    approvals,
  };
}

async function planFor(services: WorkerServices, request: RunRequest, onCluster?: OnCluster): Promise<Plan> {
  if (request.fleet)
    return planFleet(request, request.fleet, await planEach(services, request, request.fleet, onCluster));
  if (!request.partOf) {
    const plan = await services.config.registry().plan(request, await clusterToRead(services, request.cluster));
    return mentionHolder(services, request, plan);
  }

  const records = await services.audit.find({ run: request.id, kinds: ['planned'] });
  const plans = records.map(({ data }) => (data as RunRecords['planned']).plan);
  const approved = plans.find((plan) => services.signer.digest(plan) === request.partOf?.planHash);
  if (approved) return approved;
  throw ApplicationFailure.nonRetryable('The approved plan is missing from the audit trail, or was changed there.');
}

/** Each plan is kept under the ID of the run that will carry it out. */
function planEach(
  services: WorkerServices,
  request: RunRequest,
  fleet: Fleet,
  onCluster?: OnCluster,
): Promise<Planned[]> {
  const [runbook, typed] = [services.config.registry().pick(request.runbook), new Map(Object.entries(fleet.params))];
  const planOne = async (cluster: string, index: number): Promise<Planned> => {
    const { procedure } = resolveProcedure(runbook, [cluster], typed, services.config.policies);
    const run = { ...procedure, id: `${request.id}-${index + 1}`, planHash: '' };
    const whole = await services.config
      .registry()
      .plan(procedure, await clusterToRead(services, cluster))
      .catch(async (error: unknown) => refusal(cluster, await probed('Planned', cluster, () => Promise.reject(error))));
    if (whole.steps.length === 0) return { run, plan: whole };
    const { plan, planHash } = await recordPlan(services, requestFor(request, run), whole);
    return { run: { ...run, planHash }, plan };
  };
  return mapClusters(fleet.clusters, planOne, onCluster);
}

async function recordPlan(services: WorkerServices, request: RunRequest, whole: Plan): Promise<RunRecords['planned']> {
  for (const attachment of (whole.attachments ?? []).filter(({ table }) => table)) {
    const summary = `${attachment.name}: ${attachment.title}`;
    const event = { key: `attachment/${attachment.digest}`, kind: 'attachment', summary, data: attachment };
    await mustRecord(services, entryOf(request, event));
  }
  const plan = withoutTables(whole);
  const data = { plan, planHash: services.signer.digest(plan) };
  await mustRecord(
    services,
    entryOf(request, { key: `planned/${data.planHash}`, kind: 'planned', summary: plan.title, data }),
  );
  return data;
}

async function recordRequest(services: WorkerServices, request: RunRequest): Promise<void> {
  const { requester, partOf, reason } = request;
  const execution = currentExecution();
  const summary = `${requester.name} asked for ${commandOf(request)}${partOf ? `, in run ${partOf.run}` : ''}${reason ? `: ${reason}` : ''}`;
  const data: RunRecords['requested'] = { request, execution };
  await mustRecord(
    services,
    entryOf(request, { key: 'requested', kind: 'requested', actor: requester, summary, data }),
  );

  // A signed request can be copied out of Temporal and sent again, and its approval with it.
  if ((await requestedRecord(services, request.id))?.execution !== execution) {
    throw ApplicationFailure.nonRetryable('This request has been run before.', 'Unauthorised');
  }
}
