/** The readiness report that a Temporal Schedule has the bot post. */

import { ApplicationFailure } from '@temporalio/activity';
import type { ClusterSummary } from '../runbooks/reports/types.js';
import { putSchedule, removeSchedule, weekly } from '../workflows/client/schedules.js';
import type { Inquiry } from '../workflows/contract/inquiry.js';
import type { Signed } from '../workflows/contract/signing.js';
import type { Bot } from './conversation.js';
import { paginate } from './render/blocks.js';
import { fallbackText } from './render/plain-text.js';
import { renderReadiness } from './render/readiness.js';

export const READINESS_SCHEDULE = 'dbabot-readiness';

/** Makes the schedule what the config says, or removes it. */
export async function keepReadinessSchedule({ temporal, signer, readiness }: Bot): Promise<void> {
  if (!readiness) return removeSchedule(temporal, READINESS_SCHEDULE);
  await putSchedule(temporal, READINESS_SCHEDULE, weekly(readiness.schedule), {
    workflowType: 'reportReadiness',
    workflowId: 'readiness',
    args: [signer.sign<Inquiry>('inquiry', { kind: 'readiness' })],
  });
}

export async function postReadiness({ api, signer, readiness }: Bot, report: Signed<ClusterSummary[]>): Promise<void> {
  if (!signer.verify('report', report)) throw ApplicationFailure.nonRetryable('The report is not signed by a worker.');
  if (!readiness) throw ApplicationFailure.nonRetryable("This bot's config has no readiness section.");
  let thread: string | undefined;
  for (const blocks of paginate(renderReadiness(report.payload))) {
    const message = { text: fallbackText(blocks), blocks, unfurl_links: false };
    const { ts } = await api.chat.postMessage({ channel: readiness.channel, thread_ts: thread, ...message });
    thread ??= ts;
  }
}
