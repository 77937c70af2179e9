/** Draws messages roughly as Slack does. It knows only the blocks that `limits.ts` accepts. */
import type { Button, KnownBlock, TextObject } from '@slack/types';
import { displayName, type Message } from './workspace.js';

export const escapeHtml = (value: string): string =>
  value.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

/** Slack's three entities stay as they are, since the browser decodes them as Slack would. */
const literal = (value: string): string => escapeHtml(value).replace(/&#38;(amp|lt|gt);/g, '&$1;');

const MARKUP = /`([^`\n]+)`|<([^<>\n]+)>|(?<!\w)\*([^*\n]+)\*(?!\w)|(?<!\w)_([^_\n]+)_(?!\w)|([^`<*_]+|.)/gs;

export function markupToHtml(markup: string): string {
  return markup.replace(MARKUP, (_, code?: string, link?: string, bold?: string, italic?: string, plain?: string) => {
    if (code) return `<code>${literal(code)}</code>`;
    if (link) return linkToHtml(link);
    if (bold) return `<b>${markupToHtml(bold)}</b>`;
    return italic ? `<i>${markupToHtml(italic)}</i>` : literal(plain ?? '');
  });
}

function linkToHtml(link: string): string {
  const [target = '', label] = link.split('|');
  const [, epoch] = /^!date\^(\d+)/.exec(target) ?? [];
  if (epoch) return `<time>${new Date(Number(epoch) * 1000).toLocaleTimeString('en-GB')}</time>`;
  const name = /^[@#]/.test(target) ? displayName(target.slice(1)) : target.replace(/^!/, '@');
  return `<span class="mention">${literal(label ?? name)}</span>`;
}

const textToHtml = ({ type, text }: TextObject): string => (type === 'mrkdwn' ? markupToHtml(text) : literal(text));

function buttonToHtml({ action_id = '', style, text, confirm }: Button): string {
  const question = confirm
    ? ` data-title="${literal(confirm.title?.text ?? '')}" data-confirm="${literal(confirm.text.text)}"`
    : '';
  return `<button class="${style ?? ''}" data-action="${escapeHtml(action_id)}"${question}>${literal(text.text)}</button>`;
}

function blockToHtml(block: KnownBlock): string {
  switch (block.type) {
    case 'header':
      return `<h2>${literal(block.text.text)}</h2>`;
    case 'section':
      return `<p>${block.text ? textToHtml(block.text) : ''}</p>`;
    case 'context':
      return `<p class="context">${(block.elements as TextObject[]).map(textToHtml).join(' ')}</p>`;
    case 'actions':
      return `<div class="actions">${(block.elements as Button[]).map(buttonToHtml).join('')}</div>`;
    default:
      return '<hr>';
  }
}

export function messageToHtml(message: Message, replies: Message[]): string {
  const body = ({ blocks, text, file }: Message): string =>
    (blocks.map(blockToHtml).join('') || `<p>${markupToHtml(text)}</p>`) +
    (file ? `<p>📎 <a href="/files/${file.id}">${escapeHtml(file.name)}</a></p>` : '');
  const state = escapeHtml(String(message.metadata?.event_payload.state ?? ''));
  const thread = `<details><summary>${replies.length} in thread</summary>${replies.map(body).join('<hr>')}</details>`;
  return `<article data-ts="${message.ts}" data-state="${state}" class="${message.visibleTo ? 'private' : ''}">
    <header><b>dbabot</b> <small>${message.visibleTo ? 'Only visible to you' : 'APP'}</small></header>
    ${body(message)}${replies.length > 0 ? thread : ''}</article>`;
}
