import type { KnownBlock } from '@slack/types';
import type { Runbook } from '../../runbooks/kit/runbook.js';
import { type ResolvedProcedure, resolveProcedure, UsageError } from '../../runbooks/resolve.js';
import { draftRequest } from '../../workflows/client/requests.js';
import type { Fleet } from '../../workflows/contract/request.js';
import { isSelector, resolveFleet } from '../../workflows/fleet/resolve.js';
import { Denied, policiesOf, quorumOf } from '../../workflows/policy/rules.js';
import { isDirectMessage, NOWHERE_TO_POST } from '../channels.js';
import type { Conversation } from '../conversation.js';
import type { Command } from '../grammar.js';
import { channelLink, code, sections, text } from '../render/blocks.js';
import { type Handler, inOwnZone } from './arguments.js';

export async function request(
  conversation: Conversation,
  runbook: Runbook,
  { words, params }: Command,
  breakGlass?: 'slack',
): Promise<KnownBlock[]> {
  if (!breakGlass && isSelector(words[0] ?? ''))
    throw new UsageError(
      'Clusters are chosen by label with fleet.',
      `fleet ${runbook.name} ${words[0]} [name=value ...]`,
    );
  const typed = await inOwnZone(conversation, runbook, params);
  return submit(conversation, resolveProcedure(runbook, words, typed, conversation.bot.clusters), breakGlass);
}

export const fleet: Handler = (conversation, { words: [name, ...words], params }, usage) =>
  submit(
    conversation,
    resolveFleet(conversation.bot.registry.pick(name, usage), words, params, conversation.bot.clusters),
  );

export const breakGlass: Handler = (conversation, { words: [name, ...words], params }, usage) =>
  request(conversation, conversation.bot.registry.pick(name, usage), { words, params }, 'slack');

/** Answers with nothing when the card has appeared where the person asked. */
export async function submit(
  { bot, person, channel }: Conversation,
  resolved: ResolvedProcedure & { fleet?: Fleet },
  breakGlass?: 'slack',
): Promise<KnownBlock[]> {
  const { cluster, runbook } = resolved.procedure;
  const subject = { cluster, runbook };
  const policies = policiesOf({ ...subject, fleet: resolved.fleet }, bot.clusters);
  if (!breakGlass) await bot.access.require(person, policies, ['operator'], subject);
  const shownIn = isDirectMessage(channel) ? bot.slack.channel : channel;
  const strict = policies.find(({ channels }) => channels.length > 0 && !channels.includes(shownIn ?? ''));
  if (strict)
    throw new Denied(`Runs on ${strict.name} are asked for only in certain channels.`, subject, strict.channels);
  if (!shownIn) throw new Denied(NOWHERE_TO_POST, subject);

  const zone = resolved.at === undefined ? undefined : await bot.access.zoneOf(person);
  const asked = await draftRequest(bot, resolved, { requester: person, channel, zone, breakGlass });
  const run = await bot.control.start(asked);
  bot.log.info({ ...subject, run: run.request.id, person: person.id }, 'Passed a request on');
  const id = code(run.request.id);
  const placement = await bot.control.awaitPlacement(run.request.id);
  const where = placement && 'card' in placement ? placement.card.channel : undefined;
  if (run.request.id !== asked.id) {
    const card = where ? ` Its card is in ${channelLink(where)}.` : '';
    return sections([
      `The same request is already open as run ${id} (${run.state}), so no second one was started.${card}`,
    ]);
  }
  if (!placement)
    return sections([`Run ${id} has started, but its card is late. Slack may be slow, or no worker is running.`]);
  if (where)
    return where === channel
      ? []
      : sections([`dbabot cannot post here, so the card of run ${id} is in ${channelLink(where)}.`]);
  return sections([
    quorumOf(asked, policies).approvals > 0
      ? `⛔ ${text(NOWHERE_TO_POST)}`
      : `dbabot cannot post here. Run ${id} needs no approval, so it goes on without a card: ${code(`${bot.slack.command} show ${asked.id}`)}`,
  ]);
}
