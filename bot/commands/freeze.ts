import { randomUUID } from 'node:crypto';
import type { KnownBlock } from '@slack/types';
import { clustersOf } from '../../workflows/contract/request.js';
import { describeFreeze, type Freeze, type FreezeTerms, holdsAt, readFreezes } from '../../workflows/policy/freezes.js';
import { describeMoment, parseMoment } from '../../workflows/policy/moment.js';
import type { ClusterPolicy } from '../../workflows/policy/rules.js';
import { announce } from '../channels.js';
import type { Conversation } from '../conversation.js';
import { code, type Line, mention, paginate, sections, text } from '../render/blocks.js';
import { argumentOf, clustersNamed, type Handler } from './arguments.js';

const namesOf = (clusters: ClusterPolicy[]): string[] => clusters.map(({ name }) => name);

export const freeze: Handler = async (conversation, command, usage) => {
  const { bot, person } = conversation;
  const typed = argumentOf(command, usage, { words: 1, params: ['reason', 'until'] });
  const clusters = clustersNamed(typed, bot.clusters, usage);
  await bot.access.require(person, clusters, ['operator', 'approver']);
  const end = command.params.get('until');
  const until = end === undefined ? undefined : parseMoment('until', end, await bot.access.zoneOf(person), Date.now());
  const terms: FreezeTerms = { reason: command.params.get('reason'), until };

  // Ending a freeze early takes an approver, so a shorter one never replaces it.
  const freezes = await readFreezes(bot.audit, namesOf(clusters));
  const outlasts = (name: string): boolean => holdsAt(freezes.get(name), until ? Date.parse(until.at) : Infinity);
  const [kept, fresh] = [namesOf(clusters).filter(outlasts), namesOf(clusters).filter((name) => !outlasts(name))];
  const already = kept.map((name) => `Frozen already. ${text(describeFreeze(freezes.get(name) as Freeze))}`);
  if (fresh.length === 0) return sections(already);
  for (const cluster of fresh)
    await record(conversation, 'freeze', cluster, describeFreeze({ ...terms, cluster, by: person }), terms);

  const open = (await bot.reader.open().catch(() => [])).filter(
    ({ request }) => !request.partOf && clustersOf(request).some((name) => fresh.includes(name)),
  );
  return tell(conversation, clusters, [
    `🧊 ${mention(person.id)} froze *${text(fresh.join(', '))}*${until ? ` until ${text(describeMoment(until))}` : ''}. No run starts there meanwhile.`,
    terms.reason && `Reason: ${text(terms.reason)}`,
    open.length > 0 &&
      `Open runs stop at their next gate, unless you pause or cancel them sooner: ${open.map(({ request, state }) => `${code(request.id)} (${state})`).join(', ')}`,
    ...already,
  ]);
};

export const unfreeze: Handler = async (conversation, command, usage) => {
  const { bot, person } = conversation;
  const clusters = clustersNamed(argumentOf(command, usage, { words: 1, params: ['reason'] }), bot.clusters, usage);
  await bot.access.require(person, clusters, ['approver']);
  const frozen = [...(await readFreezes(bot.audit, namesOf(clusters))).keys()];
  if (frozen.length === 0) return sections([`Not frozen: ${text(namesOf(clusters).join(', '))}.`]);
  const reason = command.params.get('reason');
  for (const cluster of frozen)
    await record(conversation, 'unfreeze', cluster, `${person.name} unfroze ${cluster}${reason ? `: ${reason}` : ''}`, {
      reason,
    });
  return tell(conversation, clusters, [
    `${mention(person.id)} unfroze *${text(frozen.join(', '))}*.`,
    reason && `Reason: ${text(reason)}`,
  ]);
};

function record(
  { bot, person: actor }: Conversation,
  kind: string,
  cluster: string,
  summary: string,
  data: FreezeTerms,
): Promise<void> {
  return bot.audit.append({
    key: `${kind}/${randomUUID()}`,
    at: new Date().toISOString(),
    kind,
    cluster,
    actor,
    summary,
    data,
  });
}

async function tell({ bot, channel }: Conversation, [first]: ClusterPolicy[], lines: Line[]): Promise<KnownBlock[]> {
  const blocks = sections(lines);
  const posted = await announce(bot, [channel, first?.channels[0], bot.slack.channel], paginate(blocks)[0] ?? []);
  return posted
    ? sections(['Done, and announced.'])
    : [...blocks, ...sections(['dbabot could not post this, so tell the others.'])];
}
