/** The commands that change nothing. They print what Slack would show, or the data behind it. */
import type { KnownBlock } from '@slack/types';
import type { AuditStore } from '../../adapters/audit/store.js';
import { count } from '../../adapters/units.js';
import { parseArguments } from '../../bot/grammar.js';
import { sections, text } from '../../bot/render/blocks.js';
import { renderRun } from '../../bot/render/card.js';
import { renderAudit, renderReport, renderRunList, renderTimeline } from '../../bot/render/lists.js';
import { toPlainText } from '../../bot/render/plain-text.js';
import { renderPlanPreview } from '../../bot/render/plan.js';
import { RunReader } from '../../bot/run-reader.js';
import { anyFailed } from '../../runbooks/checks.js';
import {
  makePlan,
  pickCluster,
  pickRunbook,
  reportStatus,
  resolveProcedure,
  UsageError,
} from '../../runbooks/registry.js';
import type { Cluster } from '../../runbooks/runbook.js';
import { type Config, loadConfig } from '../config/load.js';
import { withMembership } from '../membership.js';
import { findTemporal, temporalClient } from '../temporal.js';
import { openExistingAudit } from '../trail.js';

export interface Options {
  config: string;
  json?: boolean;
}

export interface AuditOptions {
  run?: string;
  before?: number;
  limit: number;
}

function print({ json }: Options, data: unknown, blocks: KnownBlock[], nameOf?: (id: string) => string): void {
  console.log(json ? JSON.stringify(data, null, 2) : toPlainText(blocks, nameOf));
}

/** These commands also work before there is an audit trail. */
async function clusterToRead(config: Config, name: string, usage: string): Promise<Cluster> {
  const cluster = pickCluster(name, config.clusters, usage);
  const audit = await openExistingAudit(config).catch(() => undefined);
  return audit ? withMembership(cluster, audit).finally(() => audit.close()) : cluster;
}

export async function plan(runbook: string, args: string[], options: Options): Promise<void> {
  const config = loadConfig(options.config, ['databases']);
  try {
    const { words, params } = parseArguments(args);
    const { procedure } = resolveProcedure(
      pickRunbook(runbook, '<runbook> <cluster> [name=value ...]'),
      words,
      params,
      config.policies,
    );
    const made = await makePlan(procedure, await clusterToRead(config, procedure.cluster, ''));
    print(options, made, renderPlanPreview(made));
    if (anyFailed(made.checks)) process.exitCode = 1;
  } catch (error) {
    throw error instanceof UsageError && error.usage ? new UsageError(error.message, `plan ${error.usage}`) : error;
  }
}

export async function status(cluster: string, options: Options): Promise<void> {
  const config = loadConfig(options.config, ['databases']);
  const report = await reportStatus(await clusterToRead(config, cluster, 'status <cluster>'));
  print(options, report, renderReport(report));
}

async function withTrail(config: Config, read: (audit: AuditStore, reader: RunReader) => Promise<void>): Promise<void> {
  const audit = await openExistingAudit(config);
  const target = findTemporal(config);
  try {
    await read(audit, new RunReader(audit, target && temporalClient(config, target)));
  } finally {
    await audit.close();
  }
}

const scopeOf = (config: Config, cluster: string | undefined, usage: string): string[] | undefined =>
  cluster === undefined ? undefined : [pickCluster(cluster, config.policies, usage).name];

export function runs(cluster: string | undefined, options: Options & { limit: number }): Promise<void> {
  const config = loadConfig(options.config, ['temporal']);
  return withTrail(config, async (_, reader) => {
    const list = await reader.list(scopeOf(config, cluster, 'runs [cluster]'), options.limit);
    if (list.incomplete && options.json) console.error('Temporal did not answer, so open runs are not listed.');
    print(
      options,
      list.runs.map(({ request, state }) => ({ ...request, state })),
      renderRunList(list),
    );
  });
}

export function show(run: string, options: Options): Promise<void> {
  return withTrail(loadConfig(options.config, ['temporal']), async (_, reader) => {
    const { view, records } = await reader.show(await reader.find(run));
    const people = [view.request.requester, ...view.decisions.map(({ by }) => by)];
    const nameOf = (id: string): string => `${people.find((person) => person.id === id)?.name} (${id})`;
    print(options, { id: view.request.id, ...view, records }, [...renderRun(view), ...renderTimeline(records)], nameOf);
  });
}

export function audit(cluster: string | undefined, options: Options & AuditOptions): Promise<void> {
  const config = loadConfig(options.config, []);
  return withTrail(config, async (trail) => {
    const { run, before, limit } = options;
    const records = await trail.find({ clusters: scopeOf(config, cluster, 'audit [cluster]'), run, before, limit });
    print(options, records, renderAudit(records));
    if (records.length === limit) console.error(`There may be older records: add --before ${records[0]?.seq}.`);
  });
}

export function verifyAudit(options: Options): Promise<void> {
  return withTrail(loadConfig(options.config, []), async (trail) => {
    const result = await trail.verify();
    const verdict = result.intact
      ? `The audit trail is intact: ${count(result.records, 'record')}, head ${result.head}.`
      : `The audit trail is broken. ${result.problem}`;
    print(options, result, sections([text(verdict)]));
    if (!result.intact) process.exitCode = 1;
  });
}
