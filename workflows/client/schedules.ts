/** Temporal Schedules that are kept as the config has them. */
import {
  type Client,
  DAYS_OF_WEEK,
  type DayOfWeek,
  ScheduleAlreadyRunning,
  ScheduleNotFoundError,
} from '@temporalio/client';
import { WORKER_QUEUE } from '../contract/temporal.js';
import type { WeeklyTime } from '../policy/weekly.js';

const HOUR_MS = 3_600_000;

/** One that someone has paused stays paused. */
export async function putSchedule(
  temporal: Client,
  scheduleId: string,
  { days, minutes, zone }: WeeklyTime,
  workflow: { workflowType: string; workflowId: string; args: unknown[] },
  jitter = 0,
): Promise<void> {
  const dayOfWeek = days.map((day) => DAYS_OF_WEEK[day % 7] as DayOfWeek);
  const wanted = {
    spec: { calendars: [{ dayOfWeek, hour: Math.floor(minutes / 60), minute: minutes % 60 }], timezone: zone, jitter },
    action: {
      type: 'startWorkflow' as const,
      ...workflow,
      taskQueue: WORKER_QUEUE,
      workflowExecutionTimeout: 2 * HOUR_MS,
    },
    policies: { catchupWindow: HOUR_MS },
  };
  try {
    await temporal.schedule.create({ scheduleId, ...wanted });
  } catch (error) {
    if (!(error instanceof ScheduleAlreadyRunning)) throw error;
    await temporal.schedule.getHandle(scheduleId).update(({ state }) => ({ ...wanted, state }));
  }
}

export async function removeSchedule(temporal: Client, scheduleId: string): Promise<void> {
  try {
    await temporal.schedule.getHandle(scheduleId).delete();
  } catch (error) {
    if (!(error instanceof ScheduleNotFoundError)) throw error;
  }
}
