import { UsageError } from '../runbooks/resolve.js';

export interface Command {
  /** What comes before the parameters: the verb, the cluster and so on. */
  words: string[];
  params: Map<string, string>;
  /** For `--help` and `--dry-run`, wherever they stand. */
  flag?: 'help' | 'dry-run';
}

export const MAX_COMMAND_LENGTH = 2000;

interface Token {
  /** Set when the token starts a parameter. */
  name?: string;
  text: string;
  quoted: boolean;
  /** With its quotes. */
  typed?: string;
  flag?: Command['flag'];
}

const DASHES = '\\-\u2010-\u2015\u2212';
const NAME = `[a-z][a-z0-9_${DASHES}]*`;
/** `to=`, `to = `, `--to=`, `—to=` or `--to `. */
const PARAMETER = new RegExp(
  `^(?:[${DASHES}]*(${NAME})\\s*=\\s*(?!${NAME}=)|[${DASHES}]*(${NAME})\\s*=|[${DASHES}]+(${NAME})(?:\\s+|$))`,
  'i',
);
/** With a value after it, it is a parameter of a team's runbook. */
const FLAG = new RegExp(
  `^[${DASHES}]+(?:(h|help|\\?)|dry[_${DASHES}]?run)(?=\\s|$)(?!\\s*=|\\s+(?:yes|no|true|false)\\b)`,
  'i',
);
const CLOSERS: Record<string, string> = {
  '"': '"“”',
  '“': '"“”',
  '”': '"“”',
  '„': '"“”',
  '«': '»',
  "'": "'‘’",
  '‘': "'‘’",
  '’': "'‘’",
  '`': '`',
};

const bare = (url: string): string => url.toLowerCase().replace(/^https?:\/\/|\/$/g, '');

/** Undoes what Slack does to typed text: it wraps links and mentions in angle brackets, and escapes three characters. */
export function decodeSlackText(text: string): string {
  // The audit trail knows a person by their ID, not by the handle that a mention shows.
  return text
    .replace(/(?<=\bperson\s?[= ]\s?)<@(\w+)(?:\|[^<>]*)?>/gi, '$1')
    .replace(/<([@#]?)([^<>|]*)(?:\|([^<>]*))?>/g, (whole, sigil: string, target: string, label?: string) => {
      if (sigil) return `${sigil}${label || target}`;
      if (!/^(https?|mailto|tel):/.test(target)) return whole;
      // Slack makes links of host names by itself. Only one that someone made has an address worth keeping.
      const isMade = label && target.startsWith('http') && bare(target) !== bare(label);
      return isMade ? `${label} (${target})` : label || target;
    })
    .replace(/&(lt|gt|amp);/g, (_, name: 'lt' | 'gt' | 'amp') => ({ lt: '<', gt: '>', amp: '&' })[name]);
}

/** Reads `word ... name=value ...`. Nothing that was typed is dropped: it is understood, or the error names it. */
export function parseCommand(text: string): Command {
  requireShort(text);
  return assemble(tokenise(text.replace(/[\u200B\u2060\uFEFF]/g, '')));
}

/** For a command line, where the shell has already split the words and removed the quotes. */
export function parseArguments(args: string[]): Command {
  requireShort(args.join(' '));
  return assemble(
    args.map((arg) => {
      const { name, rest } = takeName(arg);
      return { name, text: rest, quoted: false };
    }),
  );
}

function requireShort({ length }: string): void {
  if (length > MAX_COMMAND_LENGTH)
    throw new UsageError(`The command has ${length} characters; the limit is ${MAX_COMMAND_LENGTH}.`);
}

function takeName(text: string): { name?: string; rest: string } {
  const match = PARAMETER.exec(text);
  if (!match) return { rest: text };
  const name = (match[1] ?? match[2] ?? match[3] ?? '').toLowerCase().replace(new RegExp(`[_${DASHES}]`, 'g'), '-');
  return { name, rest: text.slice(match[0].length) };
}

function tokenise(text: string): Token[] {
  const tokens: Token[] = [];
  for (let left = text.trim(); left !== ''; left = left.trimStart()) {
    const [flag, help] = FLAG.exec(left) ?? [];
    if (flag) {
      tokens.push({ text: flag, quoted: false, flag: help ? 'help' : 'dry-run' });
      left = left.slice(flag.length);
      continue;
    }
    const { name, rest } = takeName(left);
    const closers = CLOSERS[rest[0] ?? ''];
    // A closing quote is one that ends a word, so the apostrophe in 'it's late' is not.
    const match = closers ? new RegExp(`^.(.*?)[${closers}](?=\\s|$)`, 's').exec(rest) : /^(\S*)/.exec(rest);
    if (!match) throw new UsageError(`The quote in ${rest.slice(0, 40)} is never closed.`);
    tokens.push({ name, text: match[1] ?? '', quoted: Boolean(closers), typed: match[0] });
    left = rest.slice(match[0].length);
  }
  return tokens;
}

function assemble(tokens: Token[]): Command {
  const words: string[] = [];
  const params = new Map<string, string>();
  let open: Token | undefined;
  for (const token of tokens.filter(({ flag }) => !flag)) {
    if (token.name !== undefined) {
      if (params.has(token.name)) throw new UsageError(`${token.name}= is given twice.`);
      params.set(token.name, token.text);
      open = token;
    } else if (open?.name === undefined) {
      words.push(token.text);
    } else if (open.quoted) {
      throw new UsageError(`"${token.text}" after the quoted value of ${open.name}= is not name=value.`);
    } else {
      // Values such as `8 GB`, `db2, db3` and `kernel patch` run on. The parameter's own check judges the whole.
      const before = params.get(open.name) ?? '';
      // A quote inside it belongs to it, as in DEFAULT '007', unless it is around an item of a list.
      params.set(open.name, `${before} ${before.endsWith(',') ? token.text : (token.typed ?? token.text)}`.trim());
    }
  }
  const [empty] = [...params].find(([, value]) => value.trim() === '') ?? [];
  if (empty) throw new UsageError(`${empty}= has no value.`);
  const flag = (['help', 'dry-run'] as const).find((each) => tokens.some((token) => token.flag === each));
  return { words, params, ...(flag && { flag }) };
}
