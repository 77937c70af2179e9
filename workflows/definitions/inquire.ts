import { proxyActivities } from '@temporalio/workflow';
import type { SlackActivities } from '../contract/card.js';
import type { Answer, Inquiry } from '../contract/inquiry.js';
import type { Signed } from '../contract/signing.js';
import { SLACK_QUEUE } from '../contract/temporal.js';
import { answer, signedReadiness } from './activities.js';

const { postReadiness } = proxyActivities<SlackActivities>({
  taskQueue: SLACK_QUEUE,
  startToCloseTimeout: '2m',
  // A report that is hours old would mislead.
  scheduleToCloseTimeout: '1h',
  retry: { maximumInterval: '1m' },
});

export function inquire(inquiry: Signed<Inquiry>): Promise<Answer> {
  return answer(inquiry);
}

/** Started by a Temporal Schedule. */
export async function reportReadiness(inquiry: Signed<Inquiry>): Promise<void> {
  await postReadiness(await signedReadiness(inquiry));
}
