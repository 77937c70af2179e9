import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { readDataBytes, readOplog } from '../../../adapters/mongodb/storage.js';
import { formatDuration, formatSize } from '../../../adapters/units.js';
import { anyFailed, must, probed } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { surveyHooks } from '../../kit/hooks.js';
import { mongoProbe } from '../lib/engine.js';
import type { Roster } from '../lib/health.js';
import { checkSet, factsOf, readSet } from '../lib/set.js';
import { checkDispensable } from '../lib/stop-start.js';

export interface Resync {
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
): Promise<Survey<Resync>> {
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
      problem: 'Hooks for its host are missing',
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
          problem: 'The oplog window is too short',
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
  return { checks, facts: { ...facts, ...hooks.facts }, found: { roster, witnesses, state, bytes } };
}

/** The name that the gates of earlier releases have for the survey. */
export const releasedProbe = mongoProbe('resync-survey', survey);
