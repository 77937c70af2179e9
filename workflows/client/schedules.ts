/** Temporal Schedules that are kept as the config has them. */
import {
  type Client,
  DAYS_OF_WEEK,
  type DayOfWeek,
  ScheduleAlreadyRunning,
  ScheduleNotFoundError,
  type ScheduleSpec,
} from '@temporalio/client';
import { WORKER_QUEUE } from '../contract/temporal.js';
import type { WeeklyTime } from '../policy/weekly.js';

const HOUR_MS = 3_600_000;

interface Timing {
  spec: ScheduleSpec;
  /** How late a start that Temporal has missed may still be made. */
  catchupWindow: number;
}

export function weekly({ days, minutes, zone }: WeeklyTime, jitter = 0): Timing {
  const dayOfWeek = days.map((day) => DAYS_OF_WEEK[day % 7] as DayOfWeek);
  const calendars = [{ dayOfWeek, hour: Math.floor(minutes / 60), minute: minutes % 60 }];
  return { spec: { calendars, timezone: zone, jitter }, catchupWindow: HOUR_MS };
}

/** The window is the shortest that Temporal takes. */
export const atIntervals = (every: number): Timing => ({ spec: { intervals: [{ every }] }, catchupWindow: 10_000 });

/** One that someone has paused stays paused. */
export async function putSchedule(
  temporal: Client,
  scheduleId: string,
  { spec, catchupWindow }: Timing,
  workflow: { workflowType: string; workflowId: string; args: unknown[] },
): Promise<void> {
  const action = {
    type: 'startWorkflow' as const,
    ...workflow,
    taskQueue: WORKER_QUEUE,
    workflowExecutionTimeout: 2 * HOUR_MS,
  };
  const wanted = { spec, action, policies: { catchupWindow } };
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
