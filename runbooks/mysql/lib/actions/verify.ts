import { type Changer, type Reader, readUuid } from '../../../../adapters/mysql/connection.js';
import { readChannels } from '../../../../adapters/mysql/replication.js';
import { awaitApplied, readExecuted } from '../../../../adapters/mysql/transactions.js';
import { readPersistedMode, readWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { formatDuration } from '../../../../adapters/units.js';
import type { Step } from '../../../kit/plan.js';
import { harmless, RESTORES_SERVICE } from '../../../kit/steps.js';
import { mysqlAction } from '../engine.js';
import { describeThreads, isRunning } from '../set/checks.js';
import { requireFollower } from './replication.js';

const APPLY_WAIT_MS = 3000;

export const verify = mysqlAction('verify', async (args: { primary: string; replicas: string[] }, context) => {
  const [primary, ...replicas] = await context.lock(args.primary, ...args.replicas);
  if (!(await readWriteMode(primary)).writable) throw new Error(`${args.primary} should be writable, but is not.`);
  if ((await readPersistedMode(primary)) === 'fenced') throw new Error(`${args.primary} still has a persisted fence.`);
  if ((await readChannels(primary)).length > 0) throw new Error(`${args.primary} still has a replication channel.`);

  const states = await Promise.all(
    replicas.map(async (replica) => `${replica.member} ${await describeFollower(replica, primary)}`),
  );
  return {
    summary: `${args.primary} is the only writable member.`,
    figures: [{ label: 'Replicas', text: states.join(', ') || 'none' }],
  };
});

/** Says how far the replica has come, and fails unless it is read-only and replicating soundly from the primary. */
export async function describeFollower(replica: Changer, primary: Reader): Promise<string> {
  await requireFollower(replica, primary);
  const uuid = await readUuid(primary);
  const delaySeconds = (await readChannels(replica))[0]?.delaySeconds ?? 0;
  const caughtUp = delaySeconds === 0 && (await awaitApplied(replica, await readExecuted(primary), APPLY_WAIT_MS));
  const [channel] = await readChannels(replica);
  if (!channel || channel.sourceUuid !== uuid || !isRunning(channel)) {
    const state = channel ? describeThreads(channel) : 'no channel';
    throw new Error(`${replica.member} is not replicating from ${primary.member}: ${state}.`);
  }
  if (delaySeconds > 0) return `delayed by ${formatDuration(delaySeconds * 1000)}`;
  return caughtUp ? 'caught up' : `still catching up (${channel.lagSeconds ?? '?'} s behind)`;
}

export const verifyRoles = (primary: string, replicas: string[], more: Partial<Step> = RESTORES_SERVICE): Step =>
  harmless(verify.call('Verify roles, replication and GTIDs', [primary, ...replicas], { primary, replicas }), more);
