import type { KnownBlock } from '@slack/types';
import { namesOf } from '../../runbooks/kit/words.js';
import { pick } from '../../runbooks/resolve.js';
import type { Conversation } from '../conversation.js';
import { decodeSlackText, parseCommand } from '../grammar.js';
import { COMMANDS, type CommandName, renderHelp } from '../render/help.js';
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

export async function handleCommand(conversation: Conversation, typed: string): Promise<KnownBlock[]> {
  const { words, params } = parseCommand(decodeSlackText(typed));
  const { registry } = conversation.bot;
  if (words.length === 0 && params.size === 0) return renderHelp(registry, conversation.bot.slack.command);

  const offers = [...registry.runbooks, ...registry.lookups];
  const [verb = '', ...rest] = words;
  const name = pick(
    'runbook or command',
    verb,
    [...namesOf(offers), ...Object.keys(COMMANDS)],
    '<runbook> <cluster> [name=value ...]',
  );
  const command = { words: rest, params };
  // A team's runbook comes first, so that it keeps its name when dbabot gets a command of that name.
  const offer = offers.find((candidate) => candidate.name === name);
  if (offer) return 'plan' in offer ? request(conversation, offer, command) : lookUp(conversation, offer, command);
  return handlers[name as CommandName](conversation, command, COMMANDS[name as CommandName].usage);
}
