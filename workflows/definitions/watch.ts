import { proxyActivities, workflowInfo } from '@temporalio/workflow';
import type { SlackActivities } from '../contract/card.js';
import type { Signed } from '../contract/signing.js';
import { SLACK_QUEUE } from '../contract/temporal.js';
import type { Look } from '../contract/watch.js';
import { lookForTrouble } from './activities.js';

const { postAlerts } = proxyActivities<SlackActivities>({
  taskQueue: SLACK_QUEUE,
  heartbeatTimeout: '4s',
  scheduleToCloseTimeout: '2m',
  retry: { initialInterval: '500ms', maximumInterval: '15s' },
});

/** One look, started by a Temporal Schedule. */
export async function watch(clusters: Signed<string[]>): Promise<Look> {
  const earlier = workflowInfo().lastResult as Look | undefined;
  const { look, news } = await lookForTrouble(clusters, earlier?.sightings ?? []);
  // What Slack does not take now, the next look finds again.
  if (news) await postAlerts(news).catch(() => undefined);
  return look;
}
