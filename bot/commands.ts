import type { KnownBlock } from '@slack/types';
import {
  pick,
  pickCluster,
  pickRunbook,
  type Runbook,
  resolveProcedure,
  runbooks,
  UsageError,
} from '../runbooks/registry.js';
import type { Plan, Report } from '../workflows/contract.js';
import { ANY_ROLE, Denied } from './access.js';
import { isDirectMessage, NOWHERE_TO_POST } from './cards.js';
import { type Conversation, policyOf } from './conversation.js';
import { decide } from './decide.js';
import { type Command, decodeSlackText, parseCommand } from './grammar.js';
import { channelLink, code, sections, text } from './render/blocks.js';
import { renderRun } from './render/card.js';
import { COMMANDS, type CommandName, renderHelp, renderRunbookHelp } from './render/help.js';
import { renderAudit, renderClusters, renderReport, renderRunList, renderTimeline } from './render/lists.js';
import { renderPlanPreview } from './render/plan.js';
import type { RunRef } from './run-reader.js';

type Handler = (conversation: Conversation, command: Command, usage: string) => Promise<KnownBlock[]>;

const LIST_LENGTH = 20;
/** What people did and how it ended. `show` has each run's steps. */
const HEADLINE_KINDS = ['requested', 'denied', 'decision', 'needs-attention', 'finished', 'rescue', 'rescue-outcome'];

const runbookNames = runbooks.map(({ name }) => name);

export async function handleCommand(conversation: Conversation, typed: string): Promise<KnownBlock[]> {
  const { words, params } = parseCommand(decodeSlackText(typed));
  if (words.length === 0 && params.size === 0) return renderHelp(runbooks);
  const [verb = '', ...rest] = words;
  const name = pick(
    'runbook or command',
    verb,
    [...runbookNames, ...Object.keys(COMMANDS)],
    '<runbook> <cluster> [name=value ...]',
  );
  const command = { words: rest, params };
  if (runbookNames.includes(name)) return request(conversation, pickRunbook(name), command);
  return handlers[name as CommandName](conversation, command, COMMANDS[name as CommandName].usage);
}

/** Returns the one word that a command takes, and refuses whatever else was typed. */
function argumentOf(
  { words, params }: Command,
  usage: string,
  allowed: { words: number; params?: string[] },
): string | undefined {
  const extra = words[allowed.words] ?? [...params.keys()].find((name) => !allowed.params?.includes(name))?.concat('=');
  if (extra !== undefined) throw new UsageError(`"${extra}" does not belong in this command.`, usage);
  return words[0];
}

async function runOf({ bot }: Conversation, command: Command, usage: string): Promise<RunRef> {
  const id = argumentOf(command, usage, { words: 1 });
  if (id === undefined) throw new UsageError('Name a run by the ID on its card.', usage);
  return bot.reader.find(id);
}

/** The clusters that a list covers: the one that was named, or all on which the person has a role. */
async function scopeOf({ bot, person }: Conversation, typed: string | undefined, usage: string): Promise<string[]> {
  if (typed === undefined) return (await bot.access.visible(person, bot.clusters)).map(({ name }) => name);
  const cluster = pickCluster(typed, bot.clusters, usage);
  await bot.access.require(person, cluster, ANY_ROLE);
  return [cluster.name];
}

const handlers: Record<CommandName, Handler> = {
  async help(_, command, usage) {
    const topic = argumentOf(command, usage, { words: 1 })?.toLowerCase();
    return topic === undefined || Object.hasOwn(COMMANDS, topic)
      ? renderHelp(runbooks)
      : renderRunbookHelp(pickRunbook(topic, usage));
  },

  async clusters({ bot, person }, command, usage) {
    argumentOf(command, usage, { words: 0 });
    return renderClusters(await bot.access.visible(person, bot.clusters));
  },

  async status({ bot, person }, command, usage) {
    const cluster = pickCluster(argumentOf(command, usage, { words: 1 }), bot.clusters, usage);
    await bot.access.require(person, cluster, ANY_ROLE);
    return renderReport(await bot.control.inquire<Report>({ kind: 'status', cluster: cluster.name }));
  },

  async plan({ bot, person }, { words: [name, ...words], params }, usage) {
    const { procedure } = resolveProcedure(pickRunbook(name, usage), words, params, bot.clusters);
    await bot.access.require(person, policyOf(bot, procedure.cluster), ANY_ROLE);
    return renderPlanPreview(await bot.control.inquire<Plan>({ kind: 'plan', ...procedure }));
  },

  async runs(conversation, command, usage) {
    const clusters = await scopeOf(conversation, argumentOf(command, usage, { words: 1 }), usage);
    return renderRunList(await conversation.bot.reader.list(clusters, LIST_LENGTH));
  },

  async show(conversation, command, usage) {
    const { bot, person } = conversation;
    const ref = await runOf(conversation, command, usage);
    await bot.access.require(person, policyOf(bot, ref.request.cluster), ANY_ROLE, { run: ref.request.id });
    const { view, records } = await bot.reader.show(ref);
    return [...renderRun(view), ...renderTimeline(records)];
  },

  async cancel(conversation, command, usage) {
    const { id } = (await runOf(conversation, command, usage)).request;
    await decide(conversation, 'cancel', { run: id, gate: '', planHash: '' });
    return sections([`Run ${code(id)} is being cancelled. Its card will say how it ended.`]);
  },

  async audit(conversation, command, usage) {
    const typed = argumentOf(command, usage, { words: 1, params: ['before'] });
    const before = command.params.get('before');
    if (before !== undefined && !/^\d+$/.test(before))
      throw new UsageError(`before=${before}: expected a record's number.`, usage);
    const clusters = await scopeOf(conversation, typed, usage);
    // Records that name no cluster are for those who may see every cluster.
    const all = typed === undefined && clusters.length === conversation.bot.clusters.length;
    const filter = {
      clusters: all ? undefined : clusters,
      kinds: HEADLINE_KINDS,
      before: before ? Number(before) : undefined,
    };
    const records = await conversation.bot.audit.find({ ...filter, limit: LIST_LENGTH });
    const older =
      records.length === LIST_LENGTH && ['/dba audit', typed, `before=${records[0]?.seq}`].filter(Boolean).join(' ');
    return renderAudit(records, older || undefined);
  },
};

async function request(
  { bot, person, channel }: Conversation,
  runbook: Runbook,
  command: Command,
): Promise<KnownBlock[]> {
  const resolved = resolveProcedure(runbook, command.words, command.params, bot.clusters);
  const subject = { cluster: resolved.procedure.cluster, runbook: runbook.name };
  await bot.access.require(person, policyOf(bot, subject.cluster), ['operator'], subject);
  if (isDirectMessage(channel) && !bot.slack.channel) throw new Denied(NOWHERE_TO_POST, subject);

  const asked = bot.control.newRequest(resolved, person, channel);
  const run = await bot.control.start(asked);
  bot.log.info({ ...subject, run: run.request.id, person: person.id }, 'Passed a request on');
  const id = code(run.request.id);
  const placement = await bot.control.placementOf(run.request.id);
  const where = placement && 'card' in placement ? placement.card.channel : undefined;
  if (run.request.id !== asked.id) {
    const card = where ? ` Its card is in ${channelLink(where)}.` : '';
    return sections([
      `The same request is already open as run ${id} (${run.state}), so no second one was started.${card}`,
    ]);
  }
  if (!placement)
    return sections([`Run ${id} has started, but its card is late. Slack may be slow, or no worker is running.`]);
  if ('problem' in placement) return sections([`⛔ ${text(placement.problem)}`]);
  return where === channel
    ? []
    : sections([`dbabot cannot post here, so the card of run ${id} is in ${channelLink(placement.card.channel)}.`]);
}
