import { randomUUID } from 'node:crypto';
import { formatDuration } from '../../adapters/units.js';
import { param, schemaOf } from '../../runbooks/kit/parameters.js';
import { parseParameters, pick, pickCluster, UsageError } from '../../runbooks/resolve.js';
import type { Snooze } from '../../workflows/contract/watch.js';
import { readOpenAlerts, readSnoozes } from '../../workflows/watch/alerts.js';
import { groupsOf } from '../../workflows/watch/schedules.js';
import { announce } from '../channels.js';
import { sections, text, when } from '../render/blocks.js';
import { argumentOf, type Handler } from './arguments.js';

const params = schemaOf({ for: param.duration('How long.', { min: '0s', max: '7d' }).default('1h') });

export const snooze: Handler = async ({ bot, person }, command, usage) => {
  const policy = pickCluster(argumentOf(command, usage, { words: 1, params: ['for', 'trouble'] }), bot.clusters, usage);
  const cluster = policy.name;
  await bot.access.require(person, [policy], ['operator', 'approver']);
  if (groupsOf([policy]).length === 0) throw new UsageError(`dbabot's config has no watch for ${cluster}.`, usage);
  const ms = parseParameters(params, Object.fromEntries(command.params), usage).for as number;
  const [{ open }, earlier] = await Promise.all([readOpenAlerts(bot.audit, cluster), readSnoozes(bot.audit, cluster)]);
  const typed = command.params.get('trouble');
  const key =
    typed && pick('alert named', typed, [...new Set([...open, ...earlier].flatMap((it) => it.key ?? []))], usage);

  const data: Snooze = { key, until: new Date(Date.now() + ms).toISOString(), by: person };
  const subject = key ? `${key} on ${cluster}` : `the watch of ${cluster}`;
  const summary = `${person.name} ${ms > 0 ? `snoozed ${subject} for ${formatDuration(ms)}` : `ended the snooze of ${subject}`}`;
  await bot.audit.append({
    key: `snooze/${randomUUID()}`,
    at: new Date().toISOString(),
    kind: 'snooze',
    cluster,
    actor: person,
    summary,
    data,
  });
  const blocks = sections([`💤 ${text(summary)}${ms > 0 ? `, until ${when(data.until)}` : ''}.`]);
  // An alert says for itself that it is snoozed, but nothing would show that a whole cluster is.
  if (!key) await announce(bot, [policy.watch?.channel], blocks);
  return blocks;
};
