import type { KnownBlock } from '@slack/types';
import { escapeEntities, shorten } from './blocks.js';

type NameOf = (id: string) => string;

const decodeEntities = (value: string): string =>
  value.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&');

function stripMarkup(markup: string, nameOf: NameOf): string {
  return markup.replace(
    /`([^`\n]*)`|[*]|(?<![a-z0-9])_|_(?![a-z0-9])|<(?:[@#]|!subteam\^)(\w+)>|<[^|>]*\|([^>]*)>/gi,
    (_, literal?: string, id?: string, label?: string) => (id ? nameOf(id) : (literal ?? label ?? '')),
  );
}

/** The same blocks for a terminal. Control characters are dropped, so that outside text cannot steer it. */
export function toPlainText(blocks: KnownBlock[], nameOf: NameOf = (id) => id): string {
  const paragraphs = blocks.flatMap((block) => {
    if (block.type === 'header') return [block.text.text];
    if (block.type === 'section') {
      const button = block.accessory?.type === 'button' ? `  [ ${block.accessory.text.text} ]` : '';
      return [stripMarkup(block.text?.text ?? '', nameOf) + button];
    }
    if (block.type === 'context')
      return block.elements.map((element) => ('text' in element ? stripMarkup(element.text, nameOf) : ''));
    if (block.type !== 'actions') return [];
    return [block.elements.map((element) => (element.type === 'button' ? `[ ${element.text.text} ]` : '')).join(' ')];
  });
  return decodeEntities(paragraphs.join('\n\n')).replace(/(?!\n)\p{Cc}/gu, '');
}

/** What notifications and screen readers get in place of the blocks. */
export const fallbackText = (blocks: KnownBlock[]): string => shorten(escapeEntities(toPlainText(blocks)), 1000);
