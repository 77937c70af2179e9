/** Draws messages, forms and the App Home roughly as Slack does. It knows only the blocks that `limits.ts` accepts. */
import type { Button, HomeView, InputBlock, KnownBlock, TextObject } from '@slack/types';
import { type Modal, optionsOf } from './views.js';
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
  if (epoch) {
    const time = new Date(Number(epoch) * 1000);
    const day = time.toDateString() === new Date().toDateString() ? 'today' : time.toDateString();
    return `<time>${day} ${time.toLocaleTimeString('en-GB')}</time>`;
  }
  if (/^https?:/.test(target)) return `<a href="${literal(target)}">${literal(label ?? target)}</a>`;
  const [, id] = /^(?:[@#]|!subteam\^)(.*)/.exec(target) ?? [];
  const name = id ? displayName(id) : target.replace(/^!/, '@');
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
    case 'section': {
      const words = `<p>${block.text ? textToHtml(block.text) : ''}</p>`;
      return block.accessory ? `<div class="beside">${words}${buttonToHtml(block.accessory as Button)}</div>` : words;
    }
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

export const homeToHtml = (home?: HomeView): string =>
  `<article>${((home?.blocks ?? []) as KnownBlock[]).map(blockToHtml).join('') || '<p>Loading…</p>'}</article>`;

function controlToHtml(input: InputBlock, values: string[]): string {
  const { type } = input.element;
  const common = `data-label="${literal(input.label.text)}"`;
  if (type === 'datetimepicker')
    return `<input type="datetime-local" ${common} data-epoch="${escapeHtml(values[0] ?? '')}">`;
  if (type === 'plain_text_input') return `<input ${common} value="${escapeHtml(values[0] ?? '')}">`;
  const options = optionsOf(input).map(
    ({ value = '', text }) =>
      `<option value="${escapeHtml(value)}"${values.includes(value) ? ' selected' : ''}>${literal(text.text)}</option>`,
  );
  const opening =
    type === 'multi_static_select'
      ? `<select multiple size="3" ${common}>`
      : `<select ${common}><option value=""></option>`;
  return `${opening}${options.join('')}</select>`;
}

export function modalToHtml({ view, values, errors }: Modal, canGoBack: boolean): string {
  const blocks = (view.blocks as KnownBlock[]).map((block) => {
    if (block.type !== 'input') return blockToHtml(block);
    const { label, optional, hint, block_id: id = '' } = block;
    return `<label><b>${literal(label.text)}</b> ${optional ? '<small>(optional)</small>' : ''}
      ${controlToHtml(block, values[id] ?? [])}
      <small>${literal(hint?.text ?? '')}</small><span class="error">${escapeHtml(errors[id] ?? '')}</span></label>`;
  });
  const buttons = [
    canGoBack && '<button data-form="back">Back</button>',
    `<button data-form="close">${literal(view.close?.text ?? 'Cancel')}</button>`,
    view.submit && `<button class="primary" data-form="submit">${literal(view.submit.text)}</button>`,
  ];
  return `<h2>${literal(view.title.text)}</h2>${blocks.join('')}<div class="actions">${buttons.filter(Boolean).join('')}</div>`;
}
