/** Who takes over from a dead primary, and what that may cost. Pure functions. */

import { memberOf } from '../../../adapters/cluster.js';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { must, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { checkBinlogsKept, checkEligible } from '../lib/switchover/candidate.js';
import type { Survivor } from '../lib/topology/topology.js';

export const isDelayed = ({ channels }: Snapshot): boolean => Boolean(channels[0]?.delaySeconds);

export const receivedBy = (survivors: Survivor[]): GtidSet =>
  survivors.reduce((all, { received }) => all.plus(received), GtidSet.parse(''));

/** The most advanced of those that may be promoted. Among equals, the one with least left to apply. */
export function chooseSuccessor(survivors: Survivor[], cluster: MysqlCluster): Survivor | undefined {
  const eligible = survivors.filter((survivor) => memberOf(cluster, survivor.name).promotable && !isDelayed(survivor));
  return (
    eligible.sort((a, b) => b.received.size - a.received.size || b.executed.size - a.executed.size)[0] ?? survivors[0]
  );
}

/** The replicas that the successor has to fetch from, in turn, to have all that any of them has. */
export function donorsFor(successor: Survivor, others: Survivor[]): Survivor[] {
  let has = successor.received;
  return others
    .filter((other) => !isDelayed(other))
    .sort((a, b) => b.received.size - a.received.size)
    .filter(({ received }) => {
      const adds = !has.contains(received);
      has = has.plus(received);
      return adds;
    });
}

export function checkSuccessor(successor: Survivor, others: Survivor[], cluster: MysqlCluster): Check[] {
  const donors = donorsFor(successor, others);
  const reachable = receivedBy([successor, ...donors]);
  return [
    ...checkEligible(successor, cluster),
    ...others.map((other) =>
      checkBinlogsKept(successor, { ...other, executed: isDelayed(other) ? other.executed : other.received }),
    ),
    ...donors.map((donor) => checkBinlogsKept(donor, { ...successor, executed: successor.received })),
    ...others.filter(isDelayed).map(({ name, received }) =>
      must('A delayed replica is not ahead', name, reachable.contains(received), {
        problem: 'A delayed replica has received more than the others',
        expected: 'nothing that the others lack',
        seen: `it alone has received ${received.minus(reachable)}`,
        remedy: `Remove its delay to keep them, or give them up with without=${name}.`,
      }),
    ),
  ];
}

export function checkSurvivor(survivor: Survivor, all: Survivor[]): Check[] {
  const {
    name,
    channels: [channel],
  } = survivor;
  const others = all.filter((other) => other !== survivor);
  const strays = survivor.executed.minus(receivedBy(others)).notFrom(channel?.sourceUuid ?? '');
  return [
    must('Can apply what it has received', name, channel?.applierError === undefined, {
      problem: 'It cannot apply its relay log',
      expected: 'an SQL thread without an error',
      seen: channel?.applierError ?? '',
      remedy: `Repair it, or leave it out with without=${name}.`,
    }),
    must('GTID auto-positioning', name, channel?.autoPosition ?? false, {
      problem: 'GTID auto-positioning is off',
      expected: 'SOURCE_AUTO_POSITION=1',
      seen: 'replication by file and position',
      remedy: `Leave it out with without=${name}.`,
    }),
    should('No transactions of its own', name, others.length === 0 || strays.isEmpty, {
      problem: 'It has errant transactions',
      expected: 'only what came from the primary',
      seen: `it alone has ${strays}`,
      remedy: `They will reach every member, unless you leave it out with without=${name}.`,
    }),
  ];
}
