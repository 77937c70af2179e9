import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { App, BlockStaticSelectAction, ViewOutput, ViewStateValue } from '@slack/bolt';
import type { KnownBlock } from '@slack/types';
import { LRUCache } from 'lru-cache';
import { within } from '../adapters/timeout.js';
import { describeParameters } from '../runbooks/kit/parameters.js';
import { type Runbook, suits } from '../runbooks/kit/runbook.js';
import type { Report } from '../runbooks/reports/types.js';
import { type ResolvedProcedure, resolveProcedure, UsageError } from '../runbooks/resolve.js';
import type { Person } from '../workflows/contract/request.js';
import { parseMoment } from '../workflows/policy/moment.js';
import { policyFor } from '../workflows/policy/rules.js';
import { isSlackError } from './channels.js';
import { inOwnZone } from './commands/arguments.js';
import { submit } from './commands/requests.js';
import { type Bot, converse } from './conversation.js';
import { channelLink, sections } from './render/blocks.js';
import { CHOOSE, FORM, type FormState, fieldId, renderAnswer, renderForm } from './render/form.js';

const ANSWER_ATTEMPTS = 5;
const STATUS_MS = 4000;

/** It looks nothing up first, since Slack's trigger is good for 3 s. */
export async function openForm(bot: Bot, trigger: string, channel: string): Promise<void> {
  await bot.api.views
    .open({ trigger_id: trigger, view: renderForm({ channel, runbooks: bot.registry.runbooks }) })
    .catch((err: unknown) => bot.log.warn({ err }, 'The form could not be opened'));
}

export function listenToForm(app: App, bot: Bot): void {
  app.action<BlockStaticSelectAction>(CHOOSE, async ({ body: { view, user }, ack }) => {
    await ack();
    if (view) await redraw(bot, view, user.id);
  });

  app.view(FORM, async ({ view, body: { user }, ack }) => {
    const state = stateOf(view);
    let resolved: ResolvedProcedure;
    try {
      resolved = await readForm(bot, view, { id: user.id, name: user.name });
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      const faults = Object.entries(error.fields).map(([name, fault]) => [fieldId(name, state), fault]);
      const shown = faults.filter(([field]) => view.blocks.some(({ block_id }) => block_id === field));
      return ack({
        response_action: 'errors',
        errors: shown.length > 0 ? Object.fromEntries(shown) : { runbook: error.message },
      });
    }
    const id = randomUUID();
    await ack({ response_action: 'push', view: renderAnswer(id, sections(['Asking…'])) });
    const { channel } = state;
    const attempt = `${bot.slack.command} ${resolved.procedure.runbook}`;
    const reply = (blocks: KnownBlock[]): Promise<void> => showAnswer(bot, id, blocks);
    await converse(bot, { user: user.id, handle: user.name, channel, attempt, reply }, async (conversation) => {
      const answer = await submit(conversation, resolved);
      return answer.length > 0 ? answer : sections([`The run's card is in ${channelLink(channel)}.`]);
    });
  });
}

const stateOf = (view: ViewOutput): FormState => JSON.parse(view.private_metadata) as FormState;

function entered(view: ViewOutput, name: string, state: Omit<FormState, 'channel'>): string | undefined {
  const field: Partial<ViewStateValue> = Object.values(view.state.values[fieldId(name, state)] ?? {})[0] ?? {};
  const time = field.selected_date_time && new Date(field.selected_date_time * 1000).toISOString();
  const chosen = field.selected_options?.map(({ value }) => value).join(',') ?? field.selected_option?.value;
  return time || chosen || field.value?.trim() || undefined;
}

function choicesIn(view: ViewOutput): Omit<FormState, 'channel'> {
  const runbook = entered(view, 'runbook', {});
  return { runbook, cluster: entered(view, 'cluster', { runbook }) };
}

/** The form is drawn without them if that takes longer than a member that is down does. */
async function readMembers(bot: Bot, runbook: Runbook, cluster: string): Promise<Report['members']> {
  if (!describeParameters(runbook.params).some(({ kind }) => kind.startsWith('member'))) return [];
  const report = await within(STATUS_MS, bot.control.inquire<Report>({ kind: 'status', cluster })).catch(
    () => undefined,
  );
  return [...(report?.members ?? []), ...(report?.proxies ?? [])];
}

/** By form, the choice that was made last, which a slower answer to an earlier one must not replace. */
const latest = new LRUCache<string, ViewOutput>({ max: 1000 });

async function redraw(bot: Bot, view: ViewOutput, user: string): Promise<void> {
  latest.set(view.id, view);
  const chosen = choicesIn(view);
  const { runbooks } = bot.registry;
  const runbook = runbooks.find(({ name }) => name === chosen.runbook);
  const suitable = bot.clusters
    .filter((cluster) => runbook && suits(runbook, cluster))
    .map((cluster) => policyFor(cluster, runbook?.name));
  const clusters = await bot.access.holding({ id: user }, suitable, ['operator']);
  const cluster = clusters.find(({ name }) => name === chosen.cluster);
  const members = runbook && cluster && (await readMembers(bot, runbook, cluster.name));
  const form = renderForm({ channel: stateOf(view).channel, runbooks, runbook, clusters, cluster, members });
  if (latest.get(view.id) === view) await bot.api.views.update({ view_id: view.id, view: form });
}

async function readForm(bot: Bot, view: ViewOutput, person: Person): Promise<ResolvedProcedure> {
  const [drawn, chosen] = [stateOf(view), choicesIn(view)];
  // Fields that were drawn for another choice must not be dropped in silence.
  if (!drawn.cluster || drawn.runbook !== chosen.runbook || drawn.cluster !== chosen.cluster)
    throw new UsageError('Choose a runbook and a cluster, and wait for their fields to appear.');
  const runbook = bot.registry.pick(drawn.runbook);
  const names = [...describeParameters(runbook.params).map(({ name }) => name), 'reason', 'at'];
  const filled = names.flatMap((name): [string, string][] => {
    const value = entered(view, name, drawn);
    return value === undefined ? [] : [[name, value]];
  });
  const at = entered(view, 'at', drawn);
  if (at) parseMoment('at', at, undefined, Date.now());
  return resolveProcedure(
    runbook,
    [drawn.cluster],
    await inOwnZone({ bot, person }, runbook, new Map(filled)),
    bot.clusters,
  );
}

/** Slack may not have pushed the view yet, or the person may have closed it. */
async function showAnswer(bot: Bot, id: string, blocks: KnownBlock[]): Promise<void> {
  for (let attempt = 1; attempt <= ANSWER_ATTEMPTS; attempt++) {
    try {
      await bot.api.views.update({ external_id: id, view: renderAnswer(id, blocks) });
      return;
    } catch (error) {
      if (!isSlackError(error, ['not_found'])) throw error;
      await sleep(200 * attempt);
    }
  }
}
