import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { AuditStore } from '../../adapters/audit/store.js';
import type { Outcome } from '../../runbooks/kit/plan.js';
import { WRITE_PAUSE } from '../../runbooks/kit/switchover.js';
import type { StepLabels } from '../../workflows/activities/services.js';
import { OPEN_STATES, type RunMemo } from '../../workflows/contract/run.js';
import type { Look } from '../../workflows/contract/watch.js';

/** Alerts depend on these names and labels, so they are only ever added to. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly registers = [this.registry];

  private readonly finished = new Counter({
    name: 'dbabot_runs_finished_total',
    help: 'Runs whose ending this worker recorded.',
    labelNames: ['runbook', 'state'],
    registers: this.registers,
  });
  private readonly steps = new Histogram({
    name: 'dbabot_step_duration_seconds',
    help: 'Attempts at a step on this worker.',
    labelNames: ['runbook', 'action', 'phase', 'status'],
    buckets: [0.1, 1, 10, 60, 600, 3600],
    registers: this.registers,
  });
  private readonly pauses = new Histogram({
    name: 'dbabot_write_pause_seconds',
    help: 'Write pauses of the cut-overs that this worker committed.',
    buckets: [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
    registers: this.registers,
  });
  private readonly requests = new Counter({
    name: 'dbabot_slack_requests_total',
    help: 'Commands and button presses that this bot handled.',
    labelNames: ['result'],
    registers: this.registers,
  });
  private readonly open = new Gauge({
    name: 'dbabot_open_runs',
    help: 'Open runs in the whole installation. Absent while Temporal does not answer.',
    labelNames: ['state'],
    registers: this.registers,
  });
  private readonly dependencies = new Gauge({
    name: 'dbabot_dependency_up',
    help: 'Whether this process can reach what it depends on.',
    labelNames: ['dependency'],
    registers: this.registers,
  });

  private readonly trouble = new Gauge({
    name: 'dbabot_trouble',
    help: 'What the last look of the watch found, apart from what a run was causing.',
    labelNames: ['cluster', 'kind', 'member'],
    registers: this.registers,
  });
  private readonly looked = new Gauge({
    name: 'dbabot_watch_last_look_timestamp_seconds',
    help: 'When the watch last looked at a cluster.',
    labelNames: ['cluster'],
    registers: this.registers,
  });

  constructor(audit: AuditStore) {
    new Counter({
      name: 'dbabot_audit_write_failures_total',
      help: 'Writes to the audit trail that failed in this process.',
      registers: this.registers,
      collect() {
        this.reset();
        this.inc(audit.failedWrites);
      },
    });
  }

  get contentType(): string {
    return this.registry.contentType;
  }

  /** Not done unless someone reads them, since they keep a timer running. */
  watchProcess(): void {
    collectDefaultMetrics({ register: this.registry });
  }

  runFinished(runbook: string, state: string): void {
    this.finished.inc({ runbook, state });
  }

  stepEnded(labels: StepLabels, ms: number, { figures }: Outcome): void {
    this.steps.observe({ ...labels }, ms / 1000);
    const pauseMs = figures?.find(({ label }) => label === WRITE_PAUSE)?.value;
    if (pauseMs !== undefined) this.pauses.observe(pauseMs / 1000);
  }

  requestHandled(result: string): void {
    this.requests.inc({ result });
  }

  render(dependencies: Record<string, boolean>, openRuns?: RunMemo[], looks: Look[] = []): Promise<string> {
    for (const gauge of [this.trouble, this.looked]) gauge.reset();
    for (const { at, clusters, sightings } of looks) {
      for (const cluster of clusters) this.looked.set({ cluster }, Date.parse(at) / 1000);
      for (const { cluster, kind, member = '' } of sightings) this.trouble.inc({ cluster, kind, member });
    }
    for (const [dependency, up] of Object.entries(dependencies)) this.dependencies.set({ dependency }, Number(up));
    this.open.reset();
    if (openRuns)
      for (const state of OPEN_STATES) this.open.set({ state }, openRuns.filter((run) => run.state === state).length);
    return this.registry.metrics();
  }
}
