/** The script of the local Slack's page. */
import type { PageChoices } from './page.js';

const element = <Kind extends HTMLElement>(selector: string): Kind => document.querySelector(selector) as Kind;
const user = element<HTMLSelectElement>('#user');
const channel = element<HTMLSelectElement>('#channel');
const input = element<HTMLInputElement>('#command');
const dialog = element<HTMLDialogElement>('dialog');
const messages = element('main');

let stream: EventSource | undefined;
let drawn: string[] = [];

/** Only what changed is replaced, so that an open thread stays open and a button is not pulled from under a click. */
function draw(articles: string[]): void {
  const atEnd = messages.scrollHeight - messages.scrollTop - messages.clientHeight < 80;
  articles.forEach((html, index) => {
    if (html === drawn[index]) return;
    const fresh = document.createRange().createContextualFragment(html);
    const old = messages.children[index];
    if (old?.querySelector('details')?.open) fresh.querySelector('details')?.setAttribute('open', '');
    if (old) old.replaceWith(fresh);
    else messages.append(fresh);
  });
  if (atEnd || articles.length > drawn.length) messages.scrollTop = messages.scrollHeight;
  drawn = articles;
}

function watch(): void {
  stream?.close();
  drawn = [];
  messages.replaceChildren();
  stream = new EventSource(`/page/messages?${new URLSearchParams({ user: user.value, channel: channel.value })}`);
  stream.onmessage = ({ data }) => draw(JSON.parse(data));
}

async function send(path: string, fields: Record<string, string | undefined>): Promise<boolean> {
  const body = JSON.stringify({ user: user.value, channel: channel.value, ...fields });
  const response = await fetch(path, { method: 'POST', headers: { 'content-type': 'application/json' }, body }).catch(
    () => undefined,
  );
  element('#error').textContent = response ? await response.text() : 'The demo has stopped.';
  return response?.ok ?? false;
}

function confirmed({ dataset, textContent }: HTMLElement): Promise<boolean> {
  if (!dataset.confirm) return Promise.resolve(true);
  element('dialog h2').textContent = dataset.title ?? '';
  element('dialog p').textContent = dataset.confirm;
  element('#confirm').textContent = textContent;
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === 'yes');
  });
}

element('#composer').onsubmit = async (event) => {
  event.preventDefault();
  const text = input.value;
  input.value = '';
  if (!(await send('/page/command', { text }))) input.value = text;
};

messages.onclick = async ({ target }) => {
  const button = (target as HTMLElement).closest<HTMLElement>('[data-action]');
  const ts = button?.closest('article')?.dataset.ts;
  if (button && (await confirmed(button))) await send('/page/press', { ts, action: button.dataset.action });
};

const choices: PageChoices = await (await fetch('/page/choices')).json();
user.append(...choices.users.map(({ id, name }) => new Option(name, id)));
channel.append(...choices.channels.map(({ id, name }) => new Option(name, id)));
user.onchange = watch;
channel.onchange = watch;
watch();
