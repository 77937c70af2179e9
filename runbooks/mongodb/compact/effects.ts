import { nameOf } from '../../../adapters/mongodb/storage.js';
import { count, formatSize } from '../../../adapters/units.js';
import type { Scope } from '../lib/collections.js';
import { describeSeat } from '../lib/set.js';
import { type Entry, ranked, sum } from '../lib/space.js';
import { describeWritePause, successorsIn } from '../lib/step-down.js';
import { isPrimary, type Turn } from './turns.js';

const RANKS_SHOWN = 8;

const targetsOf = ({ entries }: Turn): Entry[] => entries.filter(({ skip }) => !skip);

export function describeEffects(turns: Turn[]): string[] {
  const byCollection = new Map<string, number>();
  for (const target of turns.flatMap(targetsOf))
    byCollection.set(nameOf(target), (byCollection.get(nameOf(target)) ?? 0) + target.reclaimable);
  const ranking = ranked([...byCollection].map(([name, reclaimable]) => ({ name, reclaimable })));
  const rest = ranking.slice(RANKS_SHOWN);
  const total = (items: typeof ranking): string => formatSize(sum(items, ({ reclaimable }) => reclaimable));
  return [
    ...turns.map(describeTurn),
    ...ranking
      .slice(0, RANKS_SHOWN)
      .map(({ name, reclaimable }, index) => `No. ${index + 1}: ${name}, ${formatSize(reclaimable)} over all members.`),
    ...(rest.length > 0 ? [`${count(rest.length, 'more collection')}, ${total(rest)} in all.`] : []),
  ];
}

function describeTurn(turn: Turn): string {
  const { member, disk } = turn;
  const { self } = member.view;
  const targets = targetsOf(turn);
  const reclaimable = sum(targets, (target) => target.reclaimable);
  const [now, then] = [disk.used, disk.used - reclaimable].map((used) => `${Math.round((used / disk.total) * 100)}%`);
  const traits = [...(member.shard ? [`shard ${member.shard}`] : []), self.state.toLowerCase(), ...describeSeat(self)];
  const returns = successorsIn(member.view).every(({ priority }) => priority < self.priority);
  return [
    `${member.name} (${traits.join(', ')}): up to ${formatSize(reclaimable)} back from ${count(targets.length, 'collection')}.`,
    now === then ? `Its disk stays about ${now} full.` : `Its disk goes from ${now} to about ${then} full.`,
    isPrimary(turn) && `It steps down first, after another approval. ${describeWritePause(turn.set.label)}`,
    isPrimary(turn) && returns && 'Afterwards its priority makes it the primary again, in a second election.',
  ]
    .filter(Boolean)
    .join(' ');
}

export function describeNothingToDo(entries: Entry[], { minReclaim }: Scope): string[] {
  const [most] = ranked(entries);
  if (!most) return ['There are no collections to compact.'];
  return [
    `Nothing is worth compacting with min-reclaim at ${formatSize(minReclaim)}.`,
    `The most is ${formatSize(most.reclaimable)} in ${nameOf(most)} on ${most.member}: ${most.skip}.`,
  ];
}
