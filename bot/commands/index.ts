import type { KnownBlock } from '@slack/types';
import { namesOf } from '../../runbooks/kit/words.js';
import { pick, UsageError } from '../../runbooks/resolve.js';
import { meaningsOf } from '../../runbooks/synonyms.js';
import type { Conversation } from '../conversation.js';
import { type Command, decodeSlackText, parseCommand } from '../grammar.js';
import { code, sections } from '../render/blocks.js';
import { COMMANDS, type CommandName, renderHelp, renderMeanings } from '../render/help.js';
import type { Handler } from './arguments.js';
import { audit } from './audit.js';
import { freeze, unfreeze } from './freeze.js';
import { looking, lookUp } from './looking.js';
import { breakGlass, fleet, request } from './requests.js';
import { snooze } from './snooze.js';
import { steering } from './steering.js';

const handlers: Record<CommandName, Handler> = {
  ...looking,
  ...steering,
  fleet,
  'break-glass': breakGlass,
  freeze,
  unfreeze,
  snooze,
  audit,
};

const BUTTONS = ['approve', 'reject', 'retry', 'abandon'];
/** They change nothing, so a dry run of one is the command itself. */
const HARMLESS = [...Object.keys(looking), 'audit'];

export async function handleCommand(conversation: Conversation, typed: string): Promise<KnownBlock[]> {
  const { words, params, flag } = parseCommand(decodeSlackText(typed));
  const { registry, clusters, slack } = conversation.bot;
  const offers = [...registry.runbooks, ...registry.lookups];
  const names = [...namesOf(offers), ...Object.keys(COMMANDS)];
  const isAmong = (all: string[], word = ''): boolean => all.some((name) => name.toLowerCase() === word.toLowerCase());
  if (words.length === 0 && params.size === 0) return renderHelp(registry, slack.command);

  const clusterFirst = isAmong(namesOf(clusters), words[0]) && !isAmong(names, words[0]);
  const [verb = '', ...rest] = clusterFirst ? [words[1] ?? 'status', ...words.toSpliced(1, 1)] : words;
  if (flag === 'help' || (isAmong(['help'], rest[0]) && !isAmong(namesOf(clusters), 'help')))
    return looking.help(conversation, { words: [verb], params: new Map() }, COMMANDS.help.usage);
  const command = { words: rest, params };
  if (isAmong(BUTTONS, verb) && !isAmong(names, verb)) return pointToButton(conversation, verb.toLowerCase(), command);

  // A word of like meaning may stand for what only looks, but never starts a run.
  const meant = isAmong(names, verb) ? [] : meaningsOf(verb);
  if (meant.some((each) => isAmong(namesOf(registry.runbooks), each)))
    return renderMeanings(
      verb,
      registry.runbooks.filter(({ name }) => meant.includes(name)),
      rest[0],
      conversation.bot,
    );
  const name = meant[0] ?? pick('runbook or command', verb, names, '<runbook> <cluster> [name=value ...]');
  // A team's runbook comes first, so that it keeps its name when dbabot gets a command of that name.
  const offer = offers.find((candidate) => candidate.name === name);
  if (offer && !('plan' in offer)) return lookUp(conversation, offer, command);
  if (flag === 'dry-run' && (offer || name === 'break-glass'))
    return looking.plan(conversation, { words: offer ? [name, ...rest] : rest, params }, COMMANDS.plan.usage);
  if (offer) return request(conversation, offer, command);
  const { usage } = COMMANDS[name as CommandName];
  if (flag === 'dry-run' && !HARMLESS.includes(name))
    throw new UsageError(
      `${name} has no dry run.${name === 'fleet' ? ' Ask for the plan of one of its clusters.' : ''}`,
      usage,
    );
  return handlers[name as CommandName](conversation, command, usage);
}

/** A decision is on a plan that one has before one, so there is no command for it. */
async function pointToButton(
  conversation: Conversation,
  verb: string,
  { words: [id] }: Command,
): Promise<KnownBlock[]> {
  const { bot } = conversation;
  const label = verb.replace(/^./, (first) => first.toUpperCase());
  const isRun = id !== undefined && !bot.clusters.some(({ name }) => name.toLowerCase() === id.toLowerCase());
  const name = isRun ? 'show' : 'runs';
  return [
    ...sections([
      `${label} is a button on the run's card. ${isRun ? 'Here it is:' : `${code(`${bot.slack.command} show <run>`)} brings it here.`}`,
    ]),
    ...(await looking[name](conversation, { words: id ? [id] : [], params: new Map() }, COMMANDS[name].usage)),
  ];
}
