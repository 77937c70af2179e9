import { formatDuration } from '../../adapters/units.js';
import type { News } from '../../workflows/contract/watch.js';
import { context, mention, sections, shorten, text, when } from './blocks.js';
import { NextSteps } from './next-steps.js';
import type { Content } from './plainer.js';
import { describeCause, iconOf } from './status.js';

export const alertId = ({ cluster, alert }: News): string => `${cluster}/${alert.key}/${alert.since}`;

export function renderAlert(news: News, people: string[]): Content {
  const { cluster, what, alert } = news;
  const { key, trouble, since, snooze } = alert;
  const subject = text(`${cluster}: ${trouble.headline}`);
  const state = what === 'clear' ? 'cleared' : snooze ? 'snoozed' : 'open';
  const metadata = {
    event_type: 'dbabot_alert',
    event_payload: { id: alertId(news), cluster, kind: trouble.kind, state },
  };
  if (what === 'clear') {
    const line = `✅ *Cleared* after ${formatDuration(Math.max(1000, Math.round((Date.now() - Date.parse(since)) / 1000) * 1000))}. It was ${subject}`;
    return { text: shorten(line, 1000), blocks: [...sections([line]), context(`Since ${when(since)}`)], metadata };
  }
  // Its text keeps the mentions, since that is what a notification shows.
  const line = [snooze ? '💤' : iconOf(trouble), ...people.map(mention), `*${subject}*`].join(' ');
  const steps = [
    ...trouble.next,
    { label: 'Status', runbook: 'status', params: {} },
    ...(snooze ? [] : [{ label: 'Snooze 1 h', runbook: 'snooze', params: { trouble: key } }]),
  ];
  const snoozed = snooze ? ` · snoozed by ${mention(snooze.by.id)} until ${when(snooze.until)}` : '';
  return {
    text: shorten(line, 1000),
    blocks: [
      ...sections([line, ...describeCause(trouble).map((cause) => cause && shorten(cause, 2000))]),
      ...new NextSteps(cluster).below(steps),
      context(`Since ${when(since)}${snoozed}`),
    ],
    metadata,
  };
}
