/** Posts what the watch has found. Each message is recorded as it goes, so a repeat does only what is still missing. */

import { ApplicationFailure } from '@temporalio/activity';
import type { Signed } from '../workflows/contract/signing.js';
import type { News } from '../workflows/contract/watch.js';
import type { ClusterPolicy } from '../workflows/policy/rules.js';
import { type PostedAlert, readOpenAlerts, whomToMention } from '../workflows/watch/alerts.js';
import { asActivity, findEarlierPost } from './activity.js';
import { lastingRefusal } from './channels.js';
import type { Bot } from './conversation.js';
import { alertId, renderAlert } from './render/alert.js';
import { mention, sections, text } from './render/blocks.js';

const VERBS: Record<News['what'], string> = {
  raise: 'Alert',
  redraw: 'Still',
  remind: 'Still, after its snooze',
  clear: 'Cleared',
};

export async function postAlerts(bot: Bot, signed: Signed<News[]>): Promise<void> {
  if (!bot.signer.verify('alerts', signed))
    throw ApplicationFailure.nonRetryable('The alerts are not signed by a worker.');
  await asActivity(async () => {
    for (const news of signed.payload) {
      const policy = bot.clusters.find(({ name }) => name === news.cluster);
      if (policy) await tell(bot, policy, news);
    }
  });
}

async function tell(bot: Bot, policy: ClusterPolicy, news: News): Promise<void> {
  const { cluster, what, alert } = news;
  const { open, seq } = await readOpenAlerts(bot.audit, cluster);
  const known = open.find(({ key }) => key === alert.key);
  if (what === 'raise' ? known : !known || (what === 'remind' && !known.snooze)) return;
  const people = whomToMention(policy, alert.trouble);
  const place = known ? await update(bot, news, known, people) : await post(bot, policy, news, people);
  if (!place && !known) return;
  await bot.audit.append({
    ...{ key: `alert/${cluster}/after-${seq}`, at: new Date().toISOString(), kind: 'alert', cluster },
    summary: `${VERBS[what]}: ${alert.trouble.headline}`,
    // One whose message is gone is forgotten, and so is posted again if it lasts.
    data: {
      open: [
        ...open.filter((other) => other !== known),
        ...(place && what !== 'clear' ? [{ ...alert, ...place }] : []),
      ],
    },
  });
}

type Place = Pick<PostedAlert, 'channel' | 'ts'>;

async function post(bot: Bot, policy: ClusterPolicy, news: News, people: string[]): Promise<Place | undefined> {
  const channels = [policy.watch?.channel, policy.routines[0]?.channel, policy.channels[0], bot.slack.channel];
  for (const channel of new Set(channels.filter((each) => each !== undefined))) {
    try {
      const ts =
        (await findEarlierPost(bot.api, channel, alertId(news))) ??
        (await bot.api.chat.postMessage({ channel, ...renderAlert(news, people), unfurl_links: false })).ts;
      return { channel, ts: ts as string };
    } catch (err) {
      if (!lastingRefusal(err)) throw err;
      bot.log.warn({ err, channel }, 'Slack does not take an alert there');
    }
  }
  bot.log.error({ cluster: news.cluster }, `An alert has no channel to go to: ${news.alert.trouble.headline}`);
  return undefined;
}

async function update(
  { api, log }: Bot,
  news: News,
  { channel, ts }: Place,
  people: string[],
): Promise<Place | undefined> {
  try {
    await api.chat.update({ channel, ts, ...renderAlert(news, people) });
    // An edit notifies nobody.
    const line = [
      '⏰',
      ...people.map(mention),
      `*Still, after its snooze.* ${text(`${news.cluster}: ${news.alert.trouble.headline}`)}`,
    ].join(' ');
    if (news.what === 'remind')
      await api.chat.postMessage({
        channel,
        thread_ts: ts,
        reply_broadcast: true,
        text: line,
        blocks: sections([line]),
      });
    return { channel, ts };
  } catch (err) {
    if (!lastingRefusal(err)) throw err;
    log.warn({ err, channel }, 'An alert could not be updated');
    return undefined;
  }
}
