import { randomUUID } from 'node:crypto';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { WorkflowFailedError, WorkflowNotFoundError } from '@temporalio/client';
import { messageOf } from '../../adapters/errors.js';
import { withoutTables } from '../../runbooks/kit/attachments.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import { checkUp } from '../../runbooks/reports/checkup/index.js';
import { abridge } from '../../runbooks/reports/checkup/rule.js';
import { diff } from '../../runbooks/reports/diff.js';
import { reportMembers } from '../../runbooks/reports/status/index.js';
import type { ClusterSummary, Report } from '../../runbooks/reports/types.js';
import type { WorkerActivities } from '../contract/activities.js';
import type { Answer, Inquiry } from '../contract/inquiry.js';
import type { Signed } from '../contract/signing.js';
import { lockWorkflowId } from '../contract/temporal.js';
import { entryOf } from '../contract/trail.js';
import { fullStatus } from '../watch/status.js';
import { checkResume, passGate } from './gates.js';
import { overtakeHolder } from './holder.js';
import { preparePlan } from './planning.js';
import { cleanUpPreempted, preemptHolder } from './preempt.js';
import type { OnCluster } from './readiness.js';
import { fitForTemporal, surveyHealth, surveyReadiness } from './readiness.js';
import { record } from './record.js';
import { startRoutine } from './routines.js';
import { runStep } from './run-step.js';
import {
  clusterNamed,
  clusterToRead,
  counting,
  currentAuthority,
  heartbeating,
  type WorkerServices,
} from './services.js';
import { lookForTrouble } from './watch.js';

const FINDINGS_PER_RULE = 5;

export function createActivities(services: WorkerServices): WorkerActivities {
  const { audit, signer, temporal } = services;
  return {
    preparePlan: (request) => counting((onCluster) => preparePlan(services, request, onCluster)),
    passGate: (input) => heartbeating(() => passGate(services, input)),
    checkResume: (input) => heartbeating(() => checkResume(services, input)),
    preemptHolder: (input) => heartbeating(() => preemptHolder(services, input)),
    overtakeHolder: (input) => heartbeating(() => overtakeHolder(services, input)),
    lookForTrouble: (clusters, earlier) => heartbeating(() => lookForTrouble(services, clusters, earlier)),
    cleanUpPreempted: (request) => heartbeating(() => cleanUpPreempted(services, request)),
    runStep: async (input) => runStep(services, input),
    startRoutine: (routine) => heartbeating(() => startRoutine(services, routine)),
    record: (entries) => record(services, entries),

    async vetDecision(request, decision) {
      const objection = currentAuthority(services).objectionTo(request.payload, decision);
      // The bot records the refusals of decisions that it sent. One that it did not sign would go unrecorded.
      if (!signer.verify('decision', decision)) {
        const summary = 'A decision without a valid signature was refused';
        const event = { key: `denied/${randomUUID()}`, kind: 'denied', summary, data: { claimed: decision.payload } };
        await audit.append(entryOf(request.payload, event)).catch(() => undefined);
      }
      return objection;
    },

    async lockHolder(cluster) {
      const lock = await temporal.workflow
        .getHandle(lockWorkflowId(cluster))
        .describe()
        .catch(ignoring(WorkflowNotFoundError));
      return lock?.memo?.holder as string | undefined;
    },

    async awaitLockRelease(cluster) {
      const closed = (): Promise<unknown> => temporal.workflow.getHandle(lockWorkflowId(cluster)).result();
      const { cancellationSignal } = Context.current();
      await heartbeating(() => temporal.withAbortSignal(cancellationSignal, closed))
        .catch(ignoring(WorkflowFailedError))
        .catch(ignoring(WorkflowNotFoundError));
    },

    describeMembers: (request) =>
      heartbeating(async () => {
        const { cluster } = currentAuthority(services).checkRequest(request);
        return (await reportMembers(await clusterToRead(services, cluster))).members;
      }),

    answer: (inquiry) => counting((onCluster) => answer(services, inquiry, onCluster)),
    signedReadiness: (inquiry) =>
      heartbeating(async () => signer.sign('report', (await answer(services, inquiry)) as ClusterSummary[])),
  };
}

async function answer(services: WorkerServices, signed: Signed<Inquiry>, onCluster?: OnCluster): Promise<Answer> {
  const { signer, config, audit } = services;
  if (!signer.verify('inquiry', signed))
    throw ApplicationFailure.nonRetryable('The bot and the worker do not share one signing key.');
  const inquiry = signed.payload;
  const read = (name: string): Promise<Cluster> => clusterToRead(services, name);
  switch (inquiry.kind) {
    case 'plan':
      return withoutTables(await config.registry().plan(inquiry, await read(inquiry.cluster)));
    case 'status':
      return fullStatus(await read(inquiry.cluster), config.policies, audit);
    case 'checkup':
      return abridge(await checkUp(await read(inquiry.cluster)), FINDINGS_PER_RULE);
    case 'diff':
      return diff(inquiry.places, read).catch(giveUp);
    case 'lookup':
      return config
        .registry()
        .lookUp(inquiry, await read(inquiry.cluster))
        .catch(giveUp);
    default: {
      const clusters = inquiry.clusters?.map((name) => clusterNamed(services, name)) ?? config.clusters;
      const look = (cluster: Cluster): Promise<Report> => fullStatus(cluster, config.policies);
      return fitForTemporal(
        await (inquiry.kind === 'health'
          ? surveyHealth(clusters, audit, onCluster, look)
          : surveyReadiness(clusters, audit, onCluster)),
      );
    }
  }
}

function giveUp(error: unknown): never {
  throw ApplicationFailure.nonRetryable(messageOf(error));
}

const ignoring =
  (expected: abstract new (...args: never[]) => Error) =>
  (error: unknown): undefined => {
    if (error instanceof expected) return undefined;
    throw error;
  };
