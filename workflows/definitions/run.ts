import {
  allHandlersFinished,
  CancellationScope,
  condition,
  ParentClosePolicy,
  setHandler,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import type { FinalState } from '../../runbooks/kit/plan.js';
import type { PreparedPlan } from '../contract/activities.js';
import type { RunRequest } from '../contract/request.js';
import type { Signed } from '../contract/signing.js';
import { cardWorkflowId, decideUpdate, redrawSignal, viewQuery, withdrawSignal } from '../contract/temporal.js';
import type { RunRecords } from '../contract/trail.js';
import { preparePlan } from './activities.js';
import { card } from './card.js';
import { ClusterLock } from './cluster-lock.js';
import { Decisions } from './decisions.js';
import { Execution } from './execution.js';
import { Journal } from './journal.js';
import { causeOf, describeBug, type Ending, type RunParts } from './run-parts.js';
import { RunStatus } from './run-status.js';

/** The one workflow that carries out every plan. */
export async function run(request: Signed<RunRequest>): Promise<FinalState> {
  const status = new RunStatus(request.payload);
  const journal = new Journal(request.payload);
  const decisions = new Decisions(request, status, journal);
  const lock = new ClusterLock(request.payload);
  let withdrawn: string | undefined;

  setHandler(viewQuery, () => status.view);
  setHandler(decideUpdate, (decision) => CancellationScope.nonCancellable(() => decisions.submit(decision)));
  setHandler(withdrawSignal, (reason) => {
    // Someone at the command line needs no card to decide on.
    if (request.payload.breakGlass !== 'cli') withdrawn = reason;
  });
  // Temporal's own cancellation must not tear a step off halfway, so it counts as a press of Cancel.
  CancellationScope.current().cancelRequested.catch(() => {
    decisions.cancelledBy ??= { id: 'temporal', name: 'Someone with access to Temporal' };
  });

  return CancellationScope.nonCancellable(async () => {
    const parts: RunParts = { request, status, journal, decisions, lock, withdrawn: () => withdrawn };
    if (request.payload.partOf) startCardOnTrouble(status);
    else startCard(status);
    let ending: Ending;
    try {
      ending = await planAndExecute(parts);
    } catch (error) {
      ending = { state: 'abandoned', message: `${describeBug(error)} Check the cluster.` };
    }
    await finish(parts, ending);
    return ending.state;
  });
}

function startCard(status: RunStatus): void {
  const { request } = status.view;
  const started = startChild(card, {
    workflowId: cardWorkflowId(request.id),
    args: [{ request, execution: workflowInfo().runId }],
    // The card outlives the run, and learns through this that the run has closed, however it closed.
    parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
  });
  status.onChange = (urgent = false) => {
    started.then((handle) => handle.signal(redrawSignal, urgent)).catch(() => undefined);
  };
  started.catch(() => undefined);
}

/** A fleet has one card. A run of it gets its own only when it needs buttons. */
function startCardOnTrouble(status: RunStatus): void {
  status.onChange = () => {
    if (status.view.state === 'needs-attention') startCard(status);
  };
}

async function planAndExecute(parts: RunParts): Promise<Ending> {
  const { request, status, decisions } = parts;
  let prepared: PreparedPlan;
  try {
    prepared = await preparePlan(request);
  } catch (error) {
    return { state: 'refused', message: causeOf(error) };
  }
  const { plan } = prepared;
  decisions.planHash = prepared.planHash;
  decisions.quorum = prepared.approvals ?? 1;
  status.view.plan = plan;
  status.view.steps = plan.steps.map(() => ({ status: 'pending' }));
  status.view.cleanUps = plan.always.map(() => ({ status: 'pending' }));

  const problems = plan.checks.filter((check) => check.status === 'fail');
  if (problems.length > 0) return { state: 'refused', problems };
  if (plan.steps.length === 0) return { state: 'unchanged', message: plan.effects.join(' ') };
  return new Execution(parts, prepared).carryOut();
}

async function finish({ status, journal, lock, decisions: { planHash } }: RunParts, ending: Ending): Promise<void> {
  Object.assign(status.view, { cancellable: false, gate: undefined, pausedBy: undefined });
  await lock.release();
  await condition(allHandlersFinished);
  const details = { ...ending, finishedAt: new Date().toISOString() };
  // The plan has a record of its own. With it, this one is enough to show the run after Temporal has forgotten it.
  const { request, steps, cleanUps, decisions } = status.view;
  await journal.write({
    key: 'finished',
    kind: 'finished',
    summary: ending.message ? `${ending.state}: ${ending.message}` : ending.state,
    data: {
      request,
      steps,
      cleanUps,
      decisions,
      planHash,
      cancellable: false,
      problems: [],
      ...details,
    } satisfies RunRecords['finished'],
  });
  // A run that closes now tells its card by closing; only one that must wait for the trail has to say so.
  if (!journal.isBehind) status.onChange = () => undefined;
  status.enter(ending.state, details);
  await journal.flushed();
  await condition(allHandlersFinished);
}
