import { type GaleraState, isSynced } from '../../../../../adapters/mysql/galera-state.js';
import type { Snapshot } from '../../../../../adapters/mysql/snapshot.js';
import { count } from '../../../../../adapters/units.js';
import { must, should } from '../../../../kit/checks.js';
import type { Check } from '../../../../kit/plan.js';
import { list, namesOf } from '../../../../kit/words.js';
import type { ReplicaSet } from '../../set/set.js';
import { explainUnreadable } from '../../set/unreadable.js';

export const IN_PRIMARY = 'In the primary component';
export const SYNCED = 'Synced, and open to writes';
export const KEEPS_UP = 'Keeps up';
export const HAS_WRITER = 'A proxy names the writer';

/** ProxySQL's examples take a node out at this length of its queue. */
const LONG_QUEUE = 100;

export const stateOf = ({ galera }: Snapshot): GaleraState => galera as GaleraState;

export const isFit = (node: GaleraState): boolean => isSynced(node) && !node.closedBy;

export const describeState = ({ inPrimaryComponent, state, closedBy }: GaleraState): string =>
  [state, !inPrimaryComponent && 'outside the primary component', closedBy && `with ${closedBy}`]
    .filter(Boolean)
    .join(', ');

export function checkNode(name: string, node: GaleraState): Check[] {
  const { inPrimaryComponent, size, queue, throttles } = node;
  if (!inPrimaryComponent)
    return [
      must(IN_PRIMARY, name, false, {
        problem: 'It is outside the primary component',
        expected: 'wsrep_cluster_status=Primary',
        seen: `it is in a component of ${count(size, 'node')} that has no quorum`,
        remedy: 'Mend the network, or bring the other nodes back. dbabot never bootstraps a cluster.',
      }),
    ];
  return [
    must(SYNCED, name, isFit(node), {
      problem: 'It is not synced, or not open to writes',
      expected: 'a node that ProxySQL may make the writer',
      seen: describeState(node),
      remedy: `Wait for it, or leave it out with without=${name}.`,
    }),
    should(KEEPS_UP, name, queue <= LONG_QUEUE && !throttles, {
      problem: 'It is holding the cluster back',
      expected: `a queue of at most ${LONG_QUEUE} write sets, and no flow control`,
      seen: `a queue of ${queue}${throttles ? ', and its flow control makes every commit wait' : ''}`,
      remedy: 'See what holds its applier threads up.',
    }),
  ];
}

export const checkWriter = (isKnown: boolean): Check =>
  must(HAS_WRITER, undefined, isKnown, {
    problem: 'No proxy names a writer',
    expected: 'a node that answers, and that a proxy sends writes to',
    seen: 'none',
    remedy: 'See what the proxies believe. Their monitors pick another writer within seconds, if they can reach one.',
  });

export function checkHealth({ members, unreadable, primary }: ReplicaSet): Check[] {
  const inPrimary = members.filter((member) => stateOf(member).inPrimaryComponent);
  const components = new Set(inPrimary.map((member) => `${stateOf(member).clusterUuid} ${stateOf(member).size}`));
  const isOne = components.size <= 1 && inPrimary.every((member) => stateOf(member).size >= inPrimary.length);
  return [
    ...unreadable.map((member) => explainUnreadable(member, primary !== undefined)),
    ...members.flatMap((member) => checkNode(member.name, stateOf(member))),
    must('One primary component', undefined, isOne, {
      problem: 'Split brain: there are several primary components',
      expected: `${list(namesOf(inPrimary))} in the same one`,
      seen: list(inPrimary.map((member) => `${member.name} in one of ${count(stateOf(member).size, 'node')}`)),
      remedy:
        'Unless a node is joining or leaving just now, one was bootstrapped apart. Stop it before it takes writes.',
    }),
    checkWriter(primary !== undefined),
  ];
}

/** Judged as if it crashed. A node that leaves in good order lowers the quorum, but nothing says that it will. */
export const checkQuorum = (name: string, { votes: { own, all }, size }: GaleraState): Check =>
  must('The rest keep the quorum without it', name, all - own > all / 2, {
    problem: 'The rest would lose the quorum without it',
    expected: 'more than half of the votes elsewhere',
    seen: `${all - own} of ${all}, in a component of ${count(size, 'node')}`,
    remedy: 'Bring the missing node back, or add an arbitrator.',
  });
