import type { KnownBlock } from '@slack/types';
import { lookups, pick, pickRunbook, runbooks } from '../../runbooks/registry.js';
import type { Conversation } from '../conversation.js';
import { decodeSlackText, parseCommand } from '../grammar.js';
import { COMMANDS, type CommandName, renderHelp } from '../render/help.js';
import type { Handler } from './arguments.js';
import { audit } from './audit.js';
import { freeze, unfreeze } from './freeze.js';
import { looking, lookUp } from './looking.js';
import { breakGlass, fleet, request } from './requests.js';
import { steering } from './steering.js';

const handlers: Record<CommandName, Handler> = {
  ...looking,
  ...steering,
  fleet,
  'break-glass': breakGlass,
  freeze,
  unfreeze,
  audit,
};

export async function handleCommand(conversation: Conversation, typed: string): Promise<KnownBlock[]> {
  const { words, params } = parseCommand(decodeSlackText(typed));
  if (words.length === 0 && params.size === 0) return renderHelp(runbooks);
  const runbookNames = runbooks.map(({ name }) => name);
  const [verb = '', ...rest] = words;
  const name = pick(
    'runbook or command',
    verb,
    [...runbookNames, ...lookups.map((lookup) => lookup.name), ...Object.keys(COMMANDS)],
    '<runbook> <cluster> [name=value ...]',
  );
  const command = { words: rest, params };
  if (runbookNames.includes(name)) return request(conversation, pickRunbook(name), command);
  const lookup = lookups.find((candidate) => candidate.name === name);
  if (lookup) return lookUp(conversation, lookup, command);
  return handlers[name as CommandName](conversation, command, COMMANDS[name as CommandName].usage);
}
