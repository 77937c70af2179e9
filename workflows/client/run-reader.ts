import { type Client, type WorkflowExecutionDescription, WorkflowNotFoundError } from '@temporalio/client';
import { defaultPayloadConverter, optionalTsToDate, type Payload } from '@temporalio/common';
import type { AuditRecord, AuditStore } from '../../adapters/audit/store.js';
import type { Plan, Progress, Table } from '../../runbooks/kit/plan.js';
import { UsageError } from '../../runbooks/resolve.js';
import { clustersOf, type RunRequest } from '../contract/request.js';
import { isFinal, type RunMemo, type RunView } from '../contract/run.js';
import type { Signer } from '../contract/signing.js';
import { runWorkflowId, viewQuery } from '../contract/temporal.js';
import { entryOf, type RunRecords } from '../contract/trail.js';
import { REVIEW_KINDS, reviewIn } from '../policy/reviews.js';
import { describeLeftOver } from './left-over.js';

export interface RunRef {
  request: RunRequest;
  execution: string;
}

export type OpenRun = RunMemo & RunRef;

export interface RunList {
  runs: RunMemo[];
  /** Temporal did not answer, so open runs are missing from the list. */
  incomplete: boolean;
}

const TEMPORAL_TIMEOUT_MS = 5000;

const dataOf = <Kind extends keyof RunRecords>(records: AuditRecord[], kind: Kind): RunRecords[Kind] | undefined =>
  records.findLast((record) => record.kind === kind)?.data as RunRecords[Kind] | undefined;

/** Without a hash, as in the records of early releases, it is the last plan. */
function planOf(records: AuditRecord[], planHash?: string): Plan | undefined {
  const plans = records.filter(({ kind }) => kind === 'planned').map(({ data }) => data as RunRecords['planned']);
  return plans.findLast((planned) => planHash === undefined || planned.planHash === planHash)?.plan;
}

const blankView = (request: RunRequest): Omit<RunView, 'state'> => ({
  request,
  steps: [],
  cleanUps: [],
  decisions: [],
  problems: [],
  cancellable: false,
});

/** A list of a run's plan, if the trail still has it exactly as the plan names it. */
export async function readAttachment(
  { audit, signer }: { audit: AuditStore; signer: Signer },
  run: string,
  digest: string,
): Promise<Table> {
  const records = await audit.find({ run, kinds: ['attachment'] });
  const tables = records.map(({ data }) => (data as RunRecords['attachment']).table);
  const table = tables.find((candidate) => signer.digest(candidate) === digest);
  if (!table) throw new Error("The plan's list is missing from the audit trail, or was changed there.");
  return table;
}

/** A run that was terminated in Temporal could not record its own ending. For any other this changes nothing. */
export async function recordTermination(
  { audit, signer }: { audit: AuditStore; signer: Signer },
  { plan, review: _, ...ending }: RunView,
): Promise<boolean> {
  if (ending.state !== 'abandoned' || ending.head) return false;
  const summary = `${ending.state}: ${ending.message}`;
  const data: RunRecords['finished'] = { ...ending, planHash: plan && signer.digest(plan) };
  await audit.append(entryOf(ending.request, { key: 'finished', kind: 'finished', summary, data }, ending.finishedAt));
  return true;
}

/** Reads runs: finished ones from the audit trail, open ones from Temporal. */
export class RunReader {
  private listing?: Promise<OpenRun[]>;

  constructor(
    private readonly audit: AuditStore,
    private readonly temporal?: Client,
  ) {}

  async find(typed: string): Promise<RunRef> {
    const id = typed.toLowerCase();
    const records = await this.audit.find({ run: id, kinds: ['requested', 'finished'] }).catch(() => []);
    const finished = dataOf(records, 'finished');
    const ref =
      dataOf(records, 'requested') ??
      (finished && { request: finished.request, execution: '' }) ??
      (await this.open().catch(() => [])).find(({ request }) => request.id === id);
    if (!ref) throw new UsageError(`There is no run "${typed}".`, 'runs');
    return ref;
  }

  /** The run as it is now. Throws if it is open and Temporal, or every worker, is away. */
  async view(ref: RunRef): Promise<RunView> {
    const recorded = await this.readTrail(ref);
    if (recorded.ended) return recorded.ended;
    const view = await this.ask(ref);
    if (!isFinal(view.state)) return { ...view, review: recorded.review };
    // It may have ended since the trail was read.
    const { ended, review } = await this.readTrail(ref);
    return ended ?? { ...view, review };
  }

  /** The run and its records, with as much as can be known when Temporal cannot say. */
  async show(ref: RunRef): Promise<{ view: RunView; records: AuditRecord[] }> {
    const view = await this.view(ref).catch((error: unknown) => this.guess(ref, error));
    const records = await this.audit.find({ run: ref.request.id });
    return { view: { ...view, plan: view.plan ?? planOf(records, dataOf(records, 'finished')?.planHash) }, records };
  }

  async list(clusters: string[] | undefined, limit: number): Promise<RunList> {
    const open = await this.open().catch(() => undefined);
    const records = await this.audit.find({ kinds: ['finished'], clusters, limit });
    const finished = records.reverse().map(({ data }) => data as RunRecords['finished']);
    const stillOpen = (open ?? []).filter(
      ({ request }) =>
        clustersOf(request).some((name) => clusters?.includes(name) ?? true) &&
        !finished.some((run) => run.request.id === request.id),
    );
    return { runs: [...stillOpen, ...finished].map(({ request, state }) => ({ request, state })), incomplete: !open };
  }

  /** Listing is Temporal's dearest call, so those who ask at the same time share one answer. */
  open(): Promise<OpenRun[]> {
    this.listing ??= this.listOpen().finally(() => {
      this.listing = undefined;
    });
    return this.listing;
  }

  private async readTrail({ request }: RunRef): Promise<{ ended?: RunView; review: RunView['review'] }> {
    const kinds = ['planned', 'finished', ...REVIEW_KINDS];
    const records = await this.audit.find({ run: request.id, kinds }).catch(() => []);
    const review = reviewIn(records);
    const ending = records.findLast(({ kind }) => kind === 'finished');
    if (!ending) return { review };
    const { planHash, ...view } = ending.data as RunRecords['finished'];
    const head = { seq: ending.seq, hash: ending.hash };
    return { review, ended: { ...view, plan: planOf(records, planHash), review, head } };
  }

  private listOpen(): Promise<OpenRun[]> {
    return this.withTemporal(async (temporal) => {
      const runs: OpenRun[] = [];
      for await (const info of temporal.workflow.list({
        query: "WorkflowType = 'run' AND ExecutionStatus = 'Running'",
      })) {
        if (info.memo?.request) runs.push({ ...(info.memo as unknown as RunMemo), execution: info.runId });
      }
      return runs;
    });
  }

  private ask({ request, execution }: RunRef): Promise<RunView> {
    return this.withTemporal(async (temporal) => {
      const handle = temporal.workflow.getHandle(runWorkflowId(request), execution);
      const description = await handle.describe();
      const view = await handle.query(viewQuery).catch((error: unknown): RunView => {
        // A run is often terminated because its history cannot be replayed, and then it answers no query either.
        if (description.status.name !== 'TERMINATED') throw error;
        return { ...blankView(request), state: 'running' };
      });
      if (isFinal(view.state)) return view;
      if (description.status.name === 'RUNNING') return { ...view, ...workOf(description) };
      const records = await this.audit.find({ run: request.id, kinds: ['preempted'] }).catch(() => []);
      const cause = records[0]?.summary ?? `It was ended in Temporal (${description.status.name.toLowerCase()})`;
      return {
        ...view,
        state: 'abandoned',
        message: [
          `${cause}, so nothing was undone. Check the cluster.`,
          ...describeLeftOver(view),
          ...(records[0] && view.cleanUps.length > 0
            ? ['That run tries the clean-up, and its card says what came of it.']
            : []),
        ].join(' '),
        steps: view.steps.map((step) => (step.status === 'running' ? { status: 'interrupted' } : step)),
        gate: undefined,
        cancellable: false,
        finishedAt: description.closeTime?.toISOString(),
      };
    });
  }

  private async guess({ request, execution }: RunRef, error: unknown): Promise<RunView> {
    const blank = blankView(request);
    if (error instanceof WorkflowNotFoundError) {
      return {
        ...blank,
        state: 'abandoned',
        message: 'Temporal no longer has this run, and the trail has no ending for it.',
      };
    }
    const description = await this.withTemporal((temporal) =>
      temporal.workflow.getHandle(runWorkflowId(request), execution).describe(),
    ).catch(() => undefined);
    const message = `${description ? 'No worker answers' : 'Temporal does not answer'}, so only the audit trail tells how far it got.`;
    return { ...blank, state: (description?.memo as RunMemo | undefined)?.state ?? 'running', message };
  }

  private async withTemporal<Result>(work: (temporal: Client) => Promise<Result>): Promise<Result> {
    const { temporal } = this;
    if (!temporal) throw new Error('No Temporal server is running.');
    return temporal.withDeadline(Date.now() + TEMPORAL_TIMEOUT_MS, () => work(temporal));
  }
}

/** What the activity that is under way has reported through its heartbeats. */
export function workOf({ raw }: WorkflowExecutionDescription): Pick<RunView, 'progress' | 'busySince'> {
  const work = raw.pendingActivities?.find(({ activityType }) =>
    ['runStep', 'preparePlan', 'answer'].includes(activityType?.name ?? ''),
  );
  const payload = work?.heartbeatDetails?.payloads?.[0];
  return {
    progress: payload && (defaultPayloadConverter.fromPayload<Progress | null>(payload as Payload) ?? undefined),
    busySince: optionalTsToDate(work?.lastStartedTime)?.toISOString(),
  };
}
