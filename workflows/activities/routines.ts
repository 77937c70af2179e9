/** The runs and looks that the config asks for by the clock. The worker starts them, so they need neither the bot nor Slack. */

import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure } from '@temporalio/activity';
import type { Procedure } from '../../runbooks/kit/plan.js';
import { ID_ALPHABET } from '../client/requests.js';
import { RunControl } from '../client/run-control.js';
import { atIntervals, putSchedule, removeSchedule, weekly } from '../client/schedules.js';
import type { Signed } from '../contract/signing.js';
import type { WeeklyTime } from '../policy/weekly.js';
import { groupsOf, WATCH_PREFIX } from '../watch/schedules.js';
import { currentExecution, type WorkerServices } from './services.js';

const PREFIX = 'dbabot-routine/';
const RETRY_MS = 30_000;
/** Runs that are due together start this far apart on average, and all within the hour. */
const SPREAD_MS = 15_000;
const WIDEST_SPREAD_MS = 3_600_000;

/** Tries until it has worked, since a backup that never starts has no card to say so. */
export function keepRoutines(services: WorkerServices): Record<'stop' | 'reload', () => Promise<void>> {
  let current = new AbortController();
  const keep = async ({ signal }: AbortController): Promise<void> => {
    for (;;) {
      try {
        return await services.temporal.withAbortSignal(signal, () => putRoutines(services));
      } catch (err) {
        if (!signal.aborted) services.log.error({ err }, 'The schedules could not be brought up to date');
        await sleep(RETRY_MS, undefined, { signal });
      }
    }
  };
  const stop = async (): Promise<void> => current.abort();
  keep(current).catch(() => undefined);
  return {
    stop,
    async reload() {
      await stop();
      current = new AbortController();
      keep(current).catch(() => undefined);
    },
  };
}

async function putRoutines({ temporal, signer, config }: WorkerServices): Promise<void> {
  const wanted = new Set<string>();
  const times = config.policies.flatMap(({ routines }) => routines.map(({ time }) => time));
  const spreadOf = ({ minutes, zone }: WeeklyTime): number => {
    const together = times.filter((other) => other.minutes === minutes && other.zone === zone).length;
    return Math.min(WIDEST_SPREAD_MS, (together - 1) * SPREAD_MS);
  };
  for (const { name: cluster, routines } of config.policies) {
    for (const [index, { runbook, time }] of routines.entries()) {
      const id = `${PREFIX}${cluster}/${runbook}/${index + 1}`;
      const args = [signer.sign<Procedure>('routine', { runbook, cluster, params: {} })];
      await putSchedule(temporal, id, weekly(time, spreadOf(time)), { workflowType: 'routine', workflowId: id, args });
      wanted.add(id);
    }
  }
  for (const { id, everyMs, clusters } of groupsOf(config.policies)) {
    const args = [signer.sign('watch', clusters)];
    await putSchedule(temporal, id, atIntervals(everyMs), { workflowType: 'watch', workflowId: id, args });
    wanted.add(id);
  }
  for await (const { scheduleId } of temporal.schedule.list())
    if ([PREFIX, WATCH_PREFIX].some((prefix) => scheduleId.startsWith(prefix)) && !wanted.has(scheduleId))
      await removeSchedule(temporal, scheduleId);
}

export async function startRoutine(
  { signer, temporal, config }: WorkerServices,
  signed: Signed<Procedure>,
): Promise<string> {
  if (!signer.verify('routine', signed))
    throw ApplicationFailure.nonRetryable('The schedule is not signed by a worker.');
  const { runbook, cluster } = signed.payload;
  const policy = config.policies.find(({ name }) => name === cluster);
  const routines = policy?.routines.filter((each) => each.runbook === runbook) ?? [];
  if (routines.length === 0)
    throw ApplicationFailure.nonRetryable(`The worker's config has no schedule for ${runbook} on ${cluster}.`);
  // The same for each attempt, and a request is run only once.
  const bytes = createHash('sha256').update(currentExecution()).digest().subarray(0, 10);
  const { request } = await new RunControl(temporal, signer).start({
    id: [...bytes].map((byte) => ID_ALPHABET[byte % ID_ALPHABET.length]).join(''),
    ...signed.payload,
    fingerprint: 'routine',
    reason: routines.map(({ time }) => time.text).join('; '),
    requester: { id: 'schedule', name: 'The schedule' },
    requestedAt: new Date().toISOString(),
    channel: routines[0]?.channel ?? policy?.channels[0] ?? policy?.watch?.channel ?? '',
    routine: true,
  });
  return request.id;
}
