/** Block Kit pieces that keep to Slack's limits and keep outside text from acting as markup. */
import type { KnownBlock } from '@slack/types';

const SECTION_LIMIT = 3000;
const HEADER_LIMIT = 150;
/** Under Slack's 50, with room for a note and the buttons. */
const PAGE_BLOCKS = 46;
/** Slack refuses long messages even when every block is within its own limit. */
const PAGE_CHARACTERS = 11_000;

export const escapeEntities = (value: string): string =>
  value.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** For one line whose spaces count. */
export const fixedWidth = (line: string): string => `\`${escapeEntities(line).replaceAll('`', 'ˋ')}\``;

export const code = (value: string): string => fixedWidth(value.replace(/\s+/g, ' '));

/** What Slack could read as bold, italics, strike-through or an emoji. */
const MARKUP = /[*~]|(?<![a-z0-9])_|_(?![a-z0-9])|:[\w+-]+:/i;

/** Slack's markup has no escape character, so a word that it would change is set as code, where it is left alone. */
export function text(value: string): string {
  return value.replace(/\s+/g, ' ').replace(/\S+/g, (word) => {
    if (!MARKUP.test(word)) return escapeEntities(word).replaceAll('`', 'ˋ');
    const [, body = word, punctuation = ''] = /^(.+?)([.,;]?)$/.exec(word) ?? [];
    return `${code(body)}${punctuation}`;
  });
}

export function mention(id: string): string {
  if (!/^[UWS][A-Z0-9_]+$/.test(id)) return text(id);
  return id.startsWith('S') ? `<!subteam^${id}>` : `<@${id}>`;
}

export const channelLink = (id: string): string => `<#${escapeEntities(id)}>`;

/** Shown in each reader's own time zone. */
export function when(iso: string): string {
  const fallback = `${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC`;
  return `<!date^${Math.floor(Date.parse(iso) / 1000)}^{date_short_pretty} {time_secs}|${escapeEntities(fallback)}>`;
}

export function shorten(value: string, limit: number): string {
  return value.length <= limit ? value : `${value.slice(0, limit - 1).replace(/&\w*$|[\uD800-\uDBFF]$/, '')}…`;
}

export const header = (value: string): KnownBlock => ({
  type: 'header',
  text: { type: 'plain_text', text: shorten(escapeEntities(value), HEADER_LIMIT), emoji: false },
});

// `verbatim` keeps Slack from turning "@here" or a host name into a mention or a link.
export const context = (markup: string): KnownBlock => ({
  type: 'context',
  elements: [{ type: 'mrkdwn', text: shorten(markup, SECTION_LIMIT), verbatim: true }],
});

export type Line = string | false | undefined;

/** As many sections as the lines need. Nothing is cut off. */
export function sections(lines: Line[]): KnownBlock[] {
  const texts: string[] = [];
  for (const piece of lines.filter((line): line is string => Boolean(line)).flatMap(splitLine)) {
    const last = texts.at(-1);
    if (last !== undefined && last.length + 1 + piece.length <= SECTION_LIMIT)
      texts[texts.length - 1] = `${last}\n${piece}`;
    else texts.push(piece);
  }
  return texts.map((markup) => ({ type: 'section', text: { type: 'mrkdwn', text: markup, verbatim: true } }));
}

/** Lines under a title, or nothing if there are none. */
export const titled = (title: string, lines: Line[]): KnownBlock[] =>
  lines.some(Boolean) ? sections([`*${title}*`, ...lines]) : [];

function splitLine(line: string): string[] {
  const pieces: string[] = [];
  let rest = line;
  while (rest.length > SECTION_LIMIT) {
    // Never inside an entity, a link or a surrogate pair. A code span that is cut is closed and opened again.
    const piece = rest.slice(0, SECTION_LIMIT - 1).replace(/&\w{0,4}$|<[^<>]{0,200}$|[\uD800-\uDBFF]$/, '');
    const tick = piece.split('`').length % 2 === 0 ? '`' : '';
    pieces.push(piece + tick);
    rest = tick + rest.slice(piece.length);
  }
  return [...pieces, rest];
}

/** Splits blocks into messages that Slack accepts. */
export function paginate(blocks: KnownBlock[]): KnownBlock[][] {
  const pages: KnownBlock[][] = [];
  let characters = 0;
  for (const block of blocks) {
    const size = JSON.stringify(block).length;
    const page = pages.at(-1);
    if (page && page.length < PAGE_BLOCKS && characters + size <= PAGE_CHARACTERS) {
      page.push(block);
      characters += size;
    } else {
      pages.push([block]);
      characters = size;
    }
  }
  return pages;
}
