import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import type { SetView } from '../../../adapters/mongodb/replica-set.js';
import { readDataBytes, readOplog } from '../../../adapters/mongodb/storage.js';
import { formatDuration, formatSize } from '../../../adapters/units.js';
import type { Check } from '../../../workflows/contract.js';
import { anyFailed, must, probed } from '../../checks.js';
import { surveyHooks } from '../../hooks.js';
import type { Findings } from '../../runbook.js';
import { mongoProbe } from '../define.js';
import { acknowledgers, isServing, nameOfSeat, type Roster } from '../health.js';
import { checkSet, factsOf, readSet } from '../topology.js';

export interface Cast {
  roster: Roster;
  /** The members that hold data and can be asked about the set meanwhile. */
  witnesses: string[];
  state: string;
  bytes: number;
}

/** A cautious pace for copying and building indexes. */
const SYNC_BYTES_PER_SECOND = 20 * 1024 ** 2;
const NEEDED_HOOKS = ['stop', 'wipe', 'start'] as const;

export const syncMs = (bytes: number): number => (bytes / SYNC_BYTES_PER_SECOND) * 1000;

/** The member's own state is a diagnosis and not a check: it may be down, or too stale to catch up. */
export async function survey(
  args: { member: string; without: string[] },
  readers: MongoConnections,
): Promise<Findings & { cast?: Cast }> {
  const { cluster } = readers;
  const { member } = args;
  const set = await readSet(
    readers,
    cluster.members.find(({ name }) => name === member)?.shard ?? cluster.name,
    args.without,
  );
  const hooks = await surveyHooks(cluster, ['drain', 'restore', ...NEEDED_HOOKS]);
  const missing = NEEDED_HOOKS.filter((name) => !cluster.hooks[name]);
  const own = set.readings.find(({ name }) => name === member);
  const diagnosis = ['Answers', 'Healthy', 'Keeps up', 'Takes part'];
  const checks = [
    must('Hooks for its host', undefined, missing.length === 0, {
      expected: 'stop, wipe and start',
      seen: `no ${missing.join(', ')}`,
      remedy: `Add them under clusters.${cluster.name}.hooks.`,
    }),
    ...hooks.checks,
    ...checkSet(set, cluster.maxLagMs).filter((check) => check.member !== member || !diagnosis.includes(check.title)),
  ];
  const { view, roster } = set;
  if (!view || anyFailed(checks)) return { checks, facts: {} };

  const witnesses = set.members.filter(({ name }) => name !== member).map(({ name }) => name);
  checks.push(...checkDispensable(member, view, roster));
  if (anyFailed(checks)) return { checks, facts: {} };

  let bytes = 0;
  for (const name of witnesses) {
    const found = await probed('Oplog window', name, async () => {
      const [oplog, size] = [await readOplog(readers.of(name)), await readDataBytes(readers.of(name))];
      const neededMs = Math.max(cluster.minOplogWindowMs, syncMs(size));
      bytes = Math.max(bytes, size);
      return [
        must('Oplog window', name, !oplog.full || oplog.windowMs >= neededMs, {
          expected: `at least ${formatDuration(neededMs)}, to outlast a sync of ${formatSize(size)}`,
          seen: formatDuration(oplog.windowMs),
          remedy: 'Grow the oplog with replSetResizeOplog.',
        }),
      ];
    });
    checks.push(...found);
  }
  const { [`Server ${member}`]: _, ...facts } = factsOf(set);
  const state = own?.kind === 'member' ? own.view.self.state : 'DOWN';
  return { checks, facts: { ...facts, ...hooks.facts }, cast: { roster, witnesses, state, bytes } };
}

export const surveyProbe = mongoProbe('resync-survey', survey);

/** Checked for the plan, before the stop, and again before the wipe. */
export function checkDispensable(member: string, view: SetView, roster: Roster): Check[] {
  const seat = view.seats.find((candidate) => nameOfSeat(candidate, roster) === member);
  if (!seat || seat.arbiter || seat === view.primary) {
    const seen = seat
      ? `${member} is ${seat.arbiter ? 'an arbiter' : 'the primary'}`
      : `${member} is not in the config of ${view.name}`;
    const remedy = seat
      ? 'The primary and arbiters are never resynced.'
      : 'List it by the address that the set knows it by.';
    return [must('A secondary', member, false, { expected: 'a secondary of the set', seen, remedy })];
  }
  const writers = acknowledgers(view).filter((other) => other !== seat).length;
  const voters = view.seats.filter((other) => other !== seat && isServing(other) && other.votes > 0).length;
  return [
    must(
      'A healthy majority without it',
      member,
      Boolean(view.primary) && writers >= view.writeMajority && voters >= view.voteMajority,
      {
        expected: `a primary, ${view.voteMajority} voters, and ${view.writeMajority} that can acknowledge writes`,
        seen: `without ${member}, ${voters} vote and ${writers} can acknowledge`,
        remedy: 'Majority writes would stop until the sync ends. Add or repair a member first.',
      },
    ),
  ];
}
