/** The script of the local Slack's page. */
import type { PageChoices, PageContent } from './page.js';

const element = <Kind extends HTMLElement>(selector: string): Kind => document.querySelector(selector) as Kind;
const user = element<HTMLSelectElement>('#user');
const channel = element<HTMLSelectElement>('#channel');
const incident = element<HTMLSelectElement>('#incident');
const input = element<HTMLInputElement>('#command');
const dialog = element<HTMLDialogElement>('dialog');
const form = element<HTMLDialogElement>('#form');
const messages = element('main');

let stream: EventSource | undefined;
let drawn: string[] = [];
let drawnForm: string | undefined;
/** A field's value must arrive before the press that submits it. */
let filling: Promise<unknown> = Promise.resolve();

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

function drawForm(html?: string): void {
  if (html === drawnForm) return;
  drawnForm = html;
  form.innerHTML = html ?? '';
  for (const field of form.querySelectorAll<HTMLInputElement>('[data-epoch]:not([data-epoch=""])')) {
    const time = new Date(Number(field.dataset.epoch) * 1000);
    field.valueAsNumber = time.getTime() - time.getTimezoneOffset() * 60_000;
  }
  if (!html) form.close();
  else if (!form.open) form.showModal();
}

function valuesOf(field: HTMLInputElement | HTMLSelectElement): string[] {
  if (field instanceof HTMLSelectElement) return [...field.selectedOptions].map(({ value }) => value).filter(Boolean);
  return [field.type === 'datetime-local' && field.value ? String(Date.parse(field.value) / 1000) : field.value];
}

function watch(): void {
  stream?.close();
  drawn = [];
  messages.replaceChildren();
  stream = new EventSource(`/page/messages?${new URLSearchParams({ user: user.value, channel: channel.value })}`);
  stream.onmessage = ({ data }) => {
    const content: PageContent = JSON.parse(data);
    draw(content.articles);
    drawForm(content.form);
  };
}

async function send(path: string, fields: Record<string, unknown>): Promise<boolean> {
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

form.onchange = ({ target }) => {
  const field = target as HTMLInputElement | HTMLSelectElement;
  filling = filling.then(() => send('/page/fill', { label: field.dataset.label, values: valuesOf(field) }));
};
form.onclick = async ({ target }) => {
  const action = (target as HTMLElement).dataset.form;
  if (action) await filling.then(() => send('/page/form', { action }));
};
form.oncancel = () => send('/page/form', { action: 'close' });

window.onhashchange = () => {
  if (!location.hash) return;
  channel.value = location.hash.slice(1);
  location.hash = '';
  watch();
};

const choices: PageChoices = await (await fetch('/page/choices')).json();
user.append(...choices.users.map(({ id, name }) => new Option(name, id)));
channel.append(...choices.channels.map(({ id, name }) => new Option(name, id)));
incident.append(...choices.incidents.map((name) => new Option(name)));
incident.hidden = choices.incidents.length === 0;
incident.onchange = async () => {
  await send('/page/cause', { label: incident.value });
  incident.value = '';
};
user.onchange = watch;
channel.onchange = watch;
watch();
