import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KnownBlock } from '@slack/types';
import type { Plan } from '../../runbooks/kit/plan.js';
import type { Listing, Lookup } from '../../runbooks/kit/runbook.js';
import { namesOf } from '../../runbooks/kit/words.js';
import type { Checkup, ClusterSummary, Diff, Report } from '../../runbooks/reports/types.js';
import { pick, pickCluster, resolvePlaces, resolvePreview } from '../../runbooks/resolve.js';
import { meaningsOf } from '../../runbooks/synonyms.js';
import { MS_PER_CLUSTER } from '../../workflows/client/run-control.js';
import { readFreezes } from '../../workflows/policy/freezes.js';
import { policiesOf } from '../../workflows/policy/rules.js';
import { ANY_ROLE } from '../access.js';
import type { Conversation } from '../conversation.js';
import type { Command } from '../grammar.js';
import { renderTimeline } from '../render/audit.js';
import { renderButtons } from '../render/buttons.js';
import { renderRun } from '../render/card.js';
import { renderCheckup, renderDiff } from '../render/checkup.js';
import { COMMANDS, type CommandName, renderCommandHelp, renderHelp, renderRunbookHelp } from '../render/help.js';
import { renderClusters, renderListing, renderRunList } from '../render/lists.js';
import { NextSteps } from '../render/next-steps.js';
import { renderPlanPreview } from '../render/plan.js';
import { renderReadiness } from '../render/readiness.js';
import { renderStatus } from '../render/status.js';
import { argumentOf, type Handler, inOwnZone, runOf, scopeOf } from './arguments.js';

const LIST_LENGTH = 20;
/** For a large schema or file, long logs or a slow hook. */
const SLOW_ANSWER_MS = 90_000;

export async function lookUp(
  conversation: Conversation,
  lookup: Lookup,
  { words, params }: Command,
): Promise<KnownBlock[]> {
  const { bot, person } = conversation;
  const procedure = resolvePreview(lookup, words, await inOwnZone(conversation, lookup, params), bot.clusters);
  await bot.access.require(person, policiesOf(procedure, bot.clusters), ANY_ROLE);
  const listing = await bot.control.inquire<Listing>({ kind: 'lookup', ...procedure }, SLOW_ANSWER_MS);
  return renderListing(listing, new NextSteps(procedure.cluster));
}

/** Only twice, since each word uses up one of Slack's five replies. */
async function tellProgress({ bot, meanwhile }: Conversation, inquiry: string, signal: AbortSignal): Promise<void> {
  for (const pauseMs of [10_000, 50_000]) {
    await sleep(pauseMs, undefined, { signal });
    const progress = await bot.control.progressOf(inquiry);
    if (progress && !signal.aborted) await meanwhile(`Still looking: ${progress.text}.`);
  }
}

export const looking = {
  async help({ bot }, command, usage) {
    const { registry, slack } = bot;
    // A cluster may follow, for the example.
    const topic = argumentOf(command, usage, { words: 2 })?.toLowerCase();
    if (topic === undefined || topic === 'help') return renderHelp(registry, slack.command);
    const offers = [...registry.runbooks, ...registry.lookups];
    const names = [...namesOf(offers), ...Object.keys(COMMANDS)];
    const meant = names.includes(topic) ? [] : meaningsOf(topic);
    return (meant.length > 0 ? meant : [pick('runbook or command', topic, names, usage)]).flatMap((name) => {
      const offer = offers.find((each) => each.name === name);
      if (offer) return renderRunbookHelp(offer, command.words[1], bot);
      return renderCommandHelp(name as CommandName, slack.command);
    });
  },

  async clusters(conversation, command, usage) {
    const { bot } = conversation;
    const scope = await scopeOf(conversation, argumentOf(command, usage, { words: 1 }), usage);
    const freezes = await readFreezes(bot.audit).catch(() => undefined);
    return renderClusters(
      bot.clusters.filter(({ name }) => scope?.includes(name) ?? true),
      freezes,
    );
  },

  async status({ bot, person }, command, usage) {
    const cluster = pickCluster(argumentOf(command, usage, { words: 1 }), bot.clusters, usage);
    await bot.access.require(person, [cluster], ANY_ROLE);
    const [report, freezes] = await Promise.all([
      bot.control.inquire<Report>({ kind: 'status', cluster: cluster.name }),
      readFreezes(bot.audit, [cluster.name]).catch(() => undefined),
    ]);
    return renderStatus(report, new NextSteps(cluster.name), freezes?.get(cluster.name));
  },

  async checkup({ bot, person }, command, usage) {
    const cluster = pickCluster(argumentOf(command, usage, { words: 1 }), bot.clusters, usage);
    await bot.access.require(person, [cluster], ANY_ROLE);
    return renderCheckup(
      await bot.control.inquire<Checkup>({ kind: 'checkup', cluster: cluster.name }, SLOW_ANSWER_MS),
      bot.slack.command,
    );
  },

  async diff({ bot, person }, command, usage) {
    argumentOf(command, usage, { words: 3 });
    const places = resolvePlaces(command.words, bot.clusters);
    await bot.access.require(
      person,
      places.flatMap((place) => policiesOf(place, bot.clusters)),
      ANY_ROLE,
    );
    return renderDiff(await bot.control.inquire<Diff>({ kind: 'diff', places }));
  },

  async readiness(conversation, command, usage) {
    const clusters = await scopeOf(conversation, argumentOf(command, usage, { words: 1 }), usage);
    const [{ control, clusters: all }, id, answered] = [conversation.bot, randomUUID(), new AbortController()];
    tellProgress(conversation, id, answered.signal).catch(() => undefined);
    const report = control.inquire<ClusterSummary[]>(
      { kind: 'readiness', clusters },
      (clusters ?? all).length * MS_PER_CLUSTER,
      id,
    );
    return renderReadiness(await report.finally(() => answered.abort()));
  },

  async plan({ bot, person }, { words: [name, ...words], params }, usage) {
    const runbook = bot.registry.pick(name, usage);
    const procedure = resolvePreview(runbook, words, await inOwnZone({ bot, person }, runbook, params), bot.clusters);
    await bot.access.require(person, policiesOf(procedure, bot.clusters), ANY_ROLE);
    return renderPlanPreview(await bot.control.inquire<Plan>({ kind: 'plan', ...procedure }, SLOW_ANSWER_MS));
  },

  async runs(conversation, command, usage) {
    const clusters = await scopeOf(conversation, argumentOf(command, usage, { words: 1 }), usage);
    return renderRunList(await conversation.bot.reader.list(clusters, LIST_LENGTH));
  },

  async show(conversation, command, usage) {
    const { bot, person } = conversation;
    const ref = await runOf(conversation, command, usage);
    await bot.access.require(person, policiesOf(ref.request, bot.clusters), ANY_ROLE, { run: ref.request.id });
    const { view, records } = await bot.reader.show(ref);
    // For a run that has no card, these are its only buttons.
    const buttons = renderButtons(view, view.plan ? bot.signer.digest(view.plan) : '');
    return [...renderRun(view), ...buttons, ...renderTimeline(records)];
  },
} satisfies Record<string, Handler>;
