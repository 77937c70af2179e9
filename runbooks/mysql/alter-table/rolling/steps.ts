import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import { quoted } from '../../../../adapters/mysql/connection.js';
import { ALGORITHMS, alterStatement } from '../../../../adapters/mysql/schema/trial.js';
import { formatDuration } from '../../../../adapters/units.js';
import type { Step } from '../../../kit/plan.js';
import { approve, harmless, type Steps } from '../../../kit/steps.js';
import { awaitReplicas } from '../../lib/load/pacer.js';
import { switchoverSteps } from '../../lib/switchover/steps.js';
import { DEFAULT_PAUSE_MS } from '../../lib/switchover/survey.js';
import { drain, restore } from '../../lib/traffic.js';
import type { AlterArgs } from '../alter.js';
import { addedIndexes, droppedIndexes, type Situation } from '../methods.js';
import type { Params } from '../params.js';
import type { Alteration } from '../survey.js';
import { alterOnReplica, fenceReplicas } from './actions.js';
import type { Rolling, Turn } from './survey.js';

/** Hours of work would be undone if the approver were at lunch. */
export const LONG_GATE_MS = 12 * 3_600_000;

/** Nothing for a rebuild. */
function reversalOf(situation: Situation): string[] {
  const lines = situation.before.definition.split('\n').map((line) => line.trim().replace(/,$/, ''));
  return [
    ...addedIndexes(situation).map(({ name }) => `DROP INDEX ${quoted(name)}`),
    ...droppedIndexes(situation).map(
      ({ name }) => `ADD ${lines.find((line) => line.includes(`KEY ${quoted(name)} (`))}`,
    ),
  ];
}

export function rollingSteps(
  { destination: { paced }, situation }: Alteration,
  { turns, handOver }: Rolling,
  { change, without, 'max-pause': pauseMs = DEFAULT_PAUSE_MS }: Params,
  base: Omit<AlterArgs, 'member' | 'ids' | 'sql' | 'replicas'>,
  cluster: MysqlCluster,
): Steps {
  const reversal = reversalOf(situation);
  function alter(turn: Turn, { undoable }: { undoable: boolean }): Step {
    const { member } = turn;
    const args = { ...base, ...turn, replicas: [], sql: alterStatement(base, ALGORITHMS.inplace, change) };
    const sql = alterStatement(base, ALGORITHMS.inplace, ...reversal);
    const back = { ...args, sql, before: base.after, after: base.before, waitMs: undefined };
    const undo = undoable && reversal.length > 0 && alterOnReplica.call(`Change it back on ${member}`, [member], back);
    return {
      ...alterOnReplica.call(`Change the table on ${member}, outside the binary log`, [member], args),
      undo: undo || 'not-needed',
      stands: true,
      lengthy: 'resumes',
      keepsGoing: true,
    };
  }
  const catchUp = (member: string, primary: string): Steps =>
    (member === paced.primary || paced.replicas.includes(member)) &&
    harmless(awaitReplicas.call(`Let ${member} catch up`, [], { primary, replicas: [member] }));
  const take = (turn: Turn, primary: string): Steps => [
    drain(turn.member, without),
    alter(turn, { undoable: primary === paced.primary }),
    catchUp(turn.member, primary),
    restore(turn.member, without),
  ];

  const ofReplicas = turns.filter(({ member }) => member !== paced.primary).map((turn) => take(turn, paced.primary));
  if (!handOver) return ofReplicas;
  const successor = handOver.switchover.candidate.name;
  return [
    ofReplicas,
    approve({
      title: `Switch over to ${successor}, and change ${paced.primary}`,
      confirm: `Writes to ${cluster.name} pause for up to ${formatDuration(pauseMs)}. Then ${successor} is the primary, and stays so.`,
      recheck: handOver.recheck,
      openForMs: LONG_GATE_MS,
    }),
    switchoverSteps(handOver.switchover, cluster),
    take(turns.find(({ member }) => member === paced.primary) as Turn, successor),
  ];
}

export function rollingCleanUp({ turns }: Rolling): Steps {
  const members = turns.flatMap(({ member, fenced }) => (fenced ? member : []));
  const call = fenceReplicas.call('Make sure that the replicas have super_read_only on', members, {});
  return members.length > 0 && harmless(call, { withoutDeparted: true });
}
