import type { KnownBlock } from '@slack/types';
import type { AuditStore } from '../../adapters/audit/store.js';
import { clustersNamed } from '../../bot/commands/arguments.js';
import { parseArguments } from '../../bot/grammar.js';
import { renderTimeline } from '../../bot/render/audit.js';
import { renderRun } from '../../bot/render/card.js';
import { renderCheckup, renderDiff } from '../../bot/render/checkup.js';
import { renderClusters, renderListing, renderRunList } from '../../bot/render/lists.js';
import { NextSteps } from '../../bot/render/next-steps.js';
import { toPlainText } from '../../bot/render/plain-text.js';
import { renderPlanPreview } from '../../bot/render/plan.js';
import { isSound, renderReadiness } from '../../bot/render/readiness.js';
import { renderStatus } from '../../bot/render/status.js';
import { anyFailed } from '../../runbooks/kit/checks.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import type { Lookup } from '../../runbooks/kit/runbook.js';
import { namesOf } from '../../runbooks/kit/words.js';
import { checkUp } from '../../runbooks/reports/checkup/index.js';
import { abridge } from '../../runbooks/reports/checkup/rule.js';
import { diff } from '../../runbooks/reports/diff.js';
import { pick, pickCluster, resolvePlaces, resolvePreview, UsageError } from '../../runbooks/resolve.js';
import { withRecords } from '../../workflows/activities/cluster-records.js';
import { surveyReadiness } from '../../workflows/activities/readiness.js';
import { RunReader } from '../../workflows/client/run-reader.js';
import type { RunView } from '../../workflows/contract/run.js';
import { pinTimes } from '../../workflows/policy/moment.js';
import { fullStatus } from '../../workflows/watch/status.js';
import { type Config, loadConfig } from '../config/load.js';
import { registryFor } from '../config/runbooks.js';
import { findTemporal, temporalClient } from '../temporal.js';
import { hasTrail, isInUse, openAudit, openExistingAudit } from '../trail.js';

const FINDINGS_PER_RULE = 20;

export interface Options {
  config: string;
  json?: boolean;
}

export function print({ json }: Options, data: unknown, blocks: KnownBlock[], nameOf?: (id: string) => string): void {
  console.log(json ? JSON.stringify(data, null, 2) : toPlainText(blocks, nameOf));
}

/** These commands also work before there is an audit trail. */
async function clusterToRead(config: Config, name: string, usage: string): Promise<Cluster> {
  const cluster = pickCluster(name, config.clusters, usage);
  const audit = await openExistingAudit(config).catch(() => undefined);
  return audit ? withRecords(cluster, audit).finally(() => audit.close()) : cluster;
}

export async function plan(runbook: string, args: string[], options: Options): Promise<void> {
  const config = loadConfig(options.config, ['databases']);
  try {
    const { words, params } = parseArguments(args);
    const registry = registryFor(runbook, config);
    const chosen = registry.pick(runbook, '<runbook> <cluster> [name=value ...]');
    const procedure = resolvePreview(chosen, words, await pinTimes(chosen, params), config.policies);
    const made = await registry.plan(procedure, await clusterToRead(config, procedure.cluster, ''));
    print(options, made, renderPlanPreview(made));
    if (anyFailed(made.checks)) process.exitCode = 1;
  } catch (error) {
    throw error instanceof UsageError && error.usage ? new UsageError(error.message, `plan ${error.usage}`) : error;
  }
}

export async function look(name: string, args: string[], options: Options): Promise<void> {
  const config = loadConfig(options.config, ['databases']);
  const [registry, { words, params }] = [registryFor(name, config), parseArguments(args)];
  const lookup = registry.lookups[
    namesOf(registry.lookups).indexOf(pick('lookup', name, namesOf(registry.lookups)))
  ] as Lookup;
  const procedure = resolvePreview(lookup, words, await pinTimes(lookup, params), config.policies);
  const listing = await registry.lookUp(procedure, await clusterToRead(config, procedure.cluster, ''));
  const { items, table, notes } = listing;
  const rows = table?.rows.map((row) => Object.fromEntries(table.columns.map((column, index) => [column, row[index]])));
  print(
    options,
    { items: rows ?? items.map(({ data }) => data), notes },
    renderListing(listing, new NextSteps(procedure.cluster, config.slashCommand)),
  );
}

export async function status(name: string, options: Options & { check?: boolean }): Promise<void> {
  const config = loadConfig(options.config, ['databases']);
  const cluster = await clusterToRead(config, name, 'status <cluster>');
  const audit = await openExistingAudit(config).catch(() => undefined);
  const report = await fullStatus(cluster, config.policies, audit).finally(() => audit?.close());
  print(options, report, renderStatus(report, new NextSteps(cluster.name, config.slashCommand)));
  if (options.check && report.problems.length > 0) process.exitCode = 1;
}

export async function checkup(cluster: string, options: Options): Promise<void> {
  const config = loadConfig(options.config, ['databases']);
  const found = await checkUp(await clusterToRead(config, cluster, 'checkup <cluster>'));
  print(options, found, renderCheckup(abridge(found, FINDINGS_PER_RULE), config.slashCommand, { buttons: false }));
  if (
    found.passed.length + found.findings.length === 0 ||
    found.findings.some(({ severity }) => severity === 'critical')
  )
    process.exitCode = 1;
}

export async function differences(words: string[], options: Options): Promise<void> {
  const config = loadConfig(options.config, ['databases']);
  const found = await diff(resolvePlaces(words, config.policies), (name) => clusterToRead(config, name, ''));
  print(options, found, renderDiff(found));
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

export const scopeOf = (config: Config, typed: string | undefined, usage: string): string[] | undefined =>
  typed === undefined ? undefined : clustersNamed(typed, config.policies, usage).map(({ name }) => name);

export function clusters(typed: string | undefined, options: Options): void {
  const config = loadConfig(options.config, []);
  const scope = scopeOf(config, typed, 'clusters [labels]');
  const listed = config.policies.filter(({ name }) => scope?.includes(name) ?? true);
  print(
    options,
    listed.map(({ name, engine, members, labels }) => ({ name, engine, members, labels })),
    renderClusters(listed),
  );
}

export async function readiness(typed: string | undefined, options: Options): Promise<void> {
  const config = loadConfig(options.config, ['databases']);
  const scope = scopeOf(config, typed, 'readiness [cluster or labels]');
  const audit = hasTrail(config) ? await openAudit(config) : undefined;
  try {
    const clusters = config.clusters.filter(({ name }) => scope?.includes(name) ?? true);
    let done = 0;
    const report = await surveyReadiness(
      clusters,
      audit && (await isInUse(config, audit)) ? audit : undefined,
      (total) => {
        if (++done % 100 === 0) console.error(`${done} of ${total} clusters so far`);
      },
    );
    print(options, report, renderReadiness(report));
    if (!report.every((cluster) => cluster.busyWith || isSound(cluster))) process.exitCode = 1;
  } finally {
    await audit?.close();
  }
}

export function namesIn({ request, decisions, review }: RunView): (id: string) => string {
  const people = [
    request.requester,
    ...decisions.map(({ by }) => by),
    ...(typeof review === 'object' ? [review.by] : []),
  ];
  return (id) => `${people.find((person) => person.id === id)?.name} (${id})`;
}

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
    print(
      options,
      { id: view.request.id, ...view, records },
      [...renderRun(view), ...renderTimeline(records)],
      namesIn(view),
    );
  });
}
