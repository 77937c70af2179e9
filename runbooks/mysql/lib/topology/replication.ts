/** What plain replication and an InnoDB ReplicaSet have in common. */

import type { Changer } from '../../../../adapters/mysql/connection.js';
import { readChannels, startReceiver, stopReceiver } from '../../../../adapters/mysql/replication.js';
import { isAcknowledging, readSemiSync } from '../../../../adapters/mysql/semi-sync.js';
import { ensureFenced, readWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { must } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import { pollUntil } from '../../../kit/wait.js';
import { chase } from '../actions/catch-up.js';
import type { MysqlContext } from '../engine.js';
import { checkSet, describeThreads, isRunning } from '../set/checks.js';
import type { ReplicaSet } from '../set/set.js';
import { rankCandidates } from '../switchover/candidate.js';
import { surveyHandover } from '../switchover/replication.js';
import type { Channels, Replicating, Topology } from './topology.js';

const CONNECT_MS = 60_000;

export const withReplication = (
  own: Channels & Pick<Topology, 'name' | 'record' | 'checkRoles' | 'survey' | 'checkAccount'>,
): Replicating => ({
  ...own,
  checkHealth: checkSet,
  rankCandidates,
  surveyHandover: (roles, set, readers) => surveyHandover(own, roles, set, readers),
  // A member whose applier is broken can need the change all the more.
  checkTurns: async () => [],
  awaitTurn: () => [],
  restart: { needsHooks: false, checkSpare: checkAcknowledgers, beforeStop, afterStart, rejoin },
});

/** Whichever replica is away, the rest have to acknowledge. */
function checkAcknowledgers({ primary, replicas }: ReplicaSet): Check[] {
  if (!primary?.semiSync.source) return [];
  const { name, semiSync } = primary;
  const able = replicas.filter((replica) => replica.acknowledges).length;
  return [
    must('Semi-sync can spare a replica', name, able > (semiSync.acknowledgements ?? 1), {
      problem: 'Semi-sync cannot spare a replica',
      expected: `more than the ${semiSync.acknowledgements} that it waits for`,
      seen: `${able} that acknowledge`,
      remedy:
        'Writes would wait while one restarts. Have one more replica acknowledge, or turn semi-sync off for the time.',
    }),
  ];
}

async function beforeStop(member: Changer): Promise<void> {
  if ((await readWriteMode(member)).writable) throw new Error(`${member.member} is writable, so it was not restarted.`);
  // Otherwise it would come back as a second writable member.
  await ensureFenced(member);
}

async function afterStart(member: Changer): Promise<void> {
  await ensureFenced(member);
  await ensureAcknowledging(member);
}

/** A receiver that the boot started too early would never acknowledge, and the next restart would stall every write. */
async function ensureAcknowledging(member: Changer): Promise<void> {
  const [channel] = await readChannels(member);
  if (!channel || !(await readSemiSync(member)).replica || (await isAcknowledging(member))) return;
  await stopReceiver(member, channel.name);
  await startReceiver(member, channel.name);
}

async function rejoin(member: Changer, primary: string, context: MysqlContext): Promise<void> {
  const [channel] = await readChannels(member);
  // With skip_replica_start it does not begin by itself.
  if (channel && !isRunning(channel)) await member.change('START REPLICA');
  const running = async (): Promise<boolean> => (await readChannels(member)).some(isRunning);
  if (!(await pollUntil(running, CONNECT_MS, context.signal)))
    throw new Error(
      `Replication has not resumed on ${member.member}: ${(await readChannels(member)).map(describeThreads).join() || 'no channel'}.`,
    );
  const limits = { closeMs: context.cluster.maxLagMs, limitMs: Number.POSITIVE_INFINITY };
  if (!channel?.delaySeconds) await chase(member, await context.readers.of(primary), limits, context);
}
