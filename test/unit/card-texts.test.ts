/** See "Cards" in docs/reference/development.md. */

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { renderCard } from '../../bot/render/card.js';
import { messageToHtml } from '../../infra/lab/slack/html.js';
import { refuseMessage } from '../../infra/lab/slack/limits.js';
import { builtInRunbooks } from '../../runbooks/registry.js';
import { isFinal } from '../../workflows/contract/run.js';
import { endingsOf } from '../support/endings.js';
import { textOf } from '../support/run.js';

const saved = readdirSync('test/cards/runs')
  .sort()
  .map((file) => ({ file, view: JSON.parse(gunzipSync(readFileSync(`test/cards/runs/${file}`))) }));
const page = [];

beforeAll(() => {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.UTC(2027, 0, 31, 9) });
  return () => vi.useRealTimers();
});

afterAll(() => {
  const style = `<style>${readFileSync('infra/lab/slack/public/page.css')}</style>`;
  if (process.env.DBABOT_CARDS_PAGE)
    writeFileSync(process.env.DBABOT_CARDS_PAGE, `<meta charset="utf-8">${style}<main>${page.join('')}</main>`);
});

/** Below its receipt, an ending only lists people and steps. */
function shown(view) {
  const { message } = renderCard(view, '');
  expect(refuseMessage(message)).toBeUndefined();
  page.push(messageToHtml(message, []));
  const text = textOf(message);
  return isFinal(view.state) ? text.replace(/\n+Requested by.*/s, '') : text;
}

test.each(builtInRunbooks)('the cards of $name', async ({ name }) => {
  const runs = saved.filter(({ view }) => view.request.runbook === name);
  expect(runs.map(({ view }) => view.state)).toContain('succeeded');
  const cards = [];
  for (const { file, view } of runs) {
    const causes = new Map();
    for (const card of view.state === 'succeeded' ? await endingsOf(view) : [{ cause: 'As it ended', view }]) {
      const text = shown(card.view);
      causes.set(text, [...(causes.get(text) ?? []), card.cause]);
    }
    cards.push(...[...causes].map(([text, all]) => `=== ${file}: ${all.join(', ')}\n\n${text}\n`));
  }
  await expect(cards.join('\n')).toMatchFileSnapshot(`../cards/${name}.txt`);
});
