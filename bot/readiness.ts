/** The readiness report that a Temporal Schedule has the bot post. */
import { ApplicationFailure } from '@temporalio/activity';
import { DAYS_OF_WEEK, type DayOfWeek, ScheduleAlreadyRunning, ScheduleNotFoundError } from '@temporalio/client';
import { type ClusterSummary, type Inquiry, type Signed, WORKER_QUEUE } from '../workflows/contract.js';
import type { Bot } from './conversation.js';
import { paginate } from './render/blocks.js';
import { fallbackText } from './render/plain-text.js';
import { renderReadiness } from './render/readiness.js';

export const READINESS_SCHEDULE = 'dbabot-readiness';

/** Makes the schedule what the config says, or removes it. */
export async function keepReadinessSchedule({ temporal, signer, readiness }: Bot): Promise<void> {
  const handle = temporal.schedule.getHandle(READINESS_SCHEDULE);
  if (!readiness) {
    return handle.delete().catch((error: unknown) => {
      if (!(error instanceof ScheduleNotFoundError)) throw error;
    });
  }
  const { days, minutes, zone } = readiness.schedule;
  const dayOfWeek = days.map((day) => DAYS_OF_WEEK[day % 7] as DayOfWeek);
  const wanted = {
    spec: { calendars: [{ dayOfWeek, hour: Math.floor(minutes / 60), minute: minutes % 60 }], timezone: zone },
    action: {
      type: 'startWorkflow' as const,
      workflowType: 'reportReadiness',
      workflowId: 'readiness',
      taskQueue: WORKER_QUEUE,
      args: [signer.sign<Inquiry>('inquiry', { kind: 'readiness' })],
      workflowExecutionTimeout: 2 * 3_600_000,
    },
    policies: { catchupWindow: 3_600_000 },
  };
  try {
    await temporal.schedule.create({ scheduleId: READINESS_SCHEDULE, ...wanted });
  } catch (error) {
    if (!(error instanceof ScheduleAlreadyRunning)) throw error;
    await handle.update(({ state }) => ({ ...wanted, state }));
  }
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
