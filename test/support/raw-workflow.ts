/** What someone who can reach Temporal, and has nothing else, can do with its API: play a workflow by hand. */
import { randomUUID } from 'node:crypto';
import { defaultPayloadConverter } from '@temporalio/common';
import { expect } from 'vitest';

const SCHEDULE_ACTIVITY_TASK = 1;
const namespace = 'default';

const read = (payloads) => payloads?.payloads?.map((payload) => defaultPayloadConverter.fromPayload(payload)) ?? [];

/** The arguments and result of each activity of this name in a workflow's history. */
export async function activitiesIn(handle, name) {
  const { events } = await handle.fetchHistory();
  const ending = (kind, { eventId }) => events.find((event) => event[kind]?.scheduledEventId.equals(eventId))?.[kind];
  return events
    .filter((event) => event.activityTaskScheduledEventAttributes?.activityType.name === name)
    .map((event) => ({
      args: read(event.activityTaskScheduledEventAttributes.input),
      result: read(ending('activityTaskCompletedEventAttributes', event)?.result)[0],
      completed: Boolean(ending('activityTaskCompletedEventAttributes', event)),
      failure: ending('activityTaskFailedEventAttributes', event)?.failure.message,
    }));
}

/** Takes the next workflow task of the queue, and answers it by sending dbabot's workers these activities. */
export async function answerWith(client, queue, activities) {
  const { taskToken } = await client.withDeadline(Date.now() + 60_000, () =>
    client.workflowService.pollWorkflowTaskQueue({ namespace, taskQueue: { name: queue } }),
  );
  const commands = activities.map(([name, ...args]) => ({
    commandType: SCHEDULE_ACTIVITY_TASK,
    scheduleActivityTaskCommandAttributes: {
      activityId: randomUUID(),
      activityType: { name },
      taskQueue: { name: 'dbabot' },
      input: { payloads: args.map((value) => defaultPayloadConverter.toPayload(value)) },
      startToCloseTimeout: { seconds: 5 },
    },
  }));
  await client.workflowService.respondWorkflowTaskCompleted({ namespace, taskToken, commands });
}

export async function endingsOf(handle, name) {
  await expect
    .poll(async () => (await activitiesIn(handle, name)).every((it) => it.completed || it.failure))
    .toBe(true);
  return activitiesIn(handle, name);
}

/** Has a workflow of one's own send one activity to dbabot's workers. Returns how it ended. */
export async function callActivity(client, name, ...args) {
  const queue = randomUUID();
  const handle = await client.workflow.start('by-hand', { workflowId: queue, taskQueue: queue });
  await answerWith(client, queue, [[name, ...args]]);
  const [ending] = await endingsOf(handle, name);
  await handle.terminate();
  return ending;
}
