/** A message that Slack has refused, in forms that give it less to object to. */
import type { KnownBlock, MessageMetadata } from '@slack/types';
import type { RunView } from '../../workflows/contract/run.js';
import { escapeEntities, shorten } from './blocks.js';
import { toPlainText } from './plain-text.js';

export interface Content {
  text: string;
  blocks: KnownBlock[];
  metadata?: MessageMetadata;
}

/** All of its words, and its buttons. */
export function asPlainBlocks({ blocks, ...content }: Content, refusal: string): Content {
  const words = `${toPlainText(blocks.filter(({ type }) => type !== 'actions'))}\n\nSlack refused this message's usual form (${refusal}).`;
  const plain = (words.match(/.{1,500}(?:\n|$)|.{1,500}/gsu) ?? []).map(
    (piece): KnownBlock => ({
      type: 'section',
      text: { type: 'plain_text', text: escapeEntities(piece), emoji: false },
    }),
  );
  return { ...content, blocks: [...plain, ...blocks.filter(({ type }) => type === 'actions')] };
}

/** It has no buttons, since nobody should approve what they cannot read. */
export const asBareText = ({ text, metadata }: Content, refusal: string, { request }: RunView): Content => ({
  text: `${shorten(text, 1000)}\nSlack refused the rest (${refusal}). "dbabot show ${request.id}" prints it.`,
  blocks: [],
  metadata,
});
