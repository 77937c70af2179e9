import { formatDuration, formatSize, percent } from '../../../../adapters/units.js';
import { isOlder } from '../../../../adapters/version.js';
import { list } from '../../../kit/words.js';
import { ranked, sum } from '../../../mongodb/lib/space.js';
import { findDrift } from '../drift.js';
import { hostRules, hugePages } from '../host.js';
import { indexRules } from '../indexes.js';
import { apply, given, type Problem, type Result, type Rules, Unseen } from '../rule.js';
import type { Member, MongoSnapshot } from './snapshot.js';

export { takeSnapshot } from './snapshot.js';

/** Half of the minute after which the next is due. */
const SLOW_CHECKPOINT_MS = 30_000;

const memberRules: Rules<Member> = {
  'cache-size': ({ name, cache, machine }) =>
    given(
      machine,
      ({ memory }) =>
        cache.bytes > memory / 2 && {
          severity: 'warning',
          evidence: `The cache is ${formatSize(cache.bytes)}, of the host's ${formatSize(memory)}.`,
          remedy: 'More than half starves the file cache. Shrink it, and change cacheSizeGB in mongod.conf too.',
          fix: { runbook: 'resize-cache', params: { size: '45%', member: name } },
        },
    ),

  'dirty-cache'({ cache: { bytes, dirtyBytes } }) {
    const share = dirtyBytes / bytes;
    const limit = share >= 0.2 ? 'the 20% at which clients have to help evict' : 'its target of 5%';
    return (
      share > 0.05 && {
        severity: share >= 0.2 ? 'critical' : 'warning',
        evidence: `${percent(share)} of the cache is dirty, above ${limit}.`,
        remedy: 'If that lasts, more is written than the disk absorbs. Write less, or give it a faster disk.',
      }
    );
  },

  'checkpoint-time': ({ cache: { checkpointMs } }) =>
    given(
      checkpointMs ?? new Unseen('the server does not report it'),
      (ms) =>
        ms >= SLOW_CHECKPOINT_MS && {
          severity: ms >= 2 * SLOW_CHECKPOINT_MS ? 'critical' : 'warning',
          evidence: `The last checkpoint took ${formatDuration(ms)}, and one is due every 60 s.`,
          remedy: 'The disk barely keeps up. Write less, or give it a faster one.',
        },
    ),

  'reclaimable-space': ({ name, collections }) =>
    given(collections, (all) => {
      const worthwhile = ranked(all.filter(({ skip }) => !skip));
      const largest = worthwhile
        .slice(0, 3)
        .map(({ db, collection, reclaimable }) => `${db}.${collection} (${formatSize(reclaimable)})`);
      return (
        worthwhile.length > 0 && {
          severity: 'advice',
          evidence: `${formatSize(sum(worthwhile, ({ reclaimable }) => reclaimable))} of its files are free, most in ${list(largest)}.`,
          remedy: 'If the data will not grow back, compact it.',
          fix: { runbook: 'compact', params: { member: name } },
        }
      );
    }),

  // From 8.0 on, MongoDB's allocator is made for them.
  'huge-pages': ({ host, version }) => isOlder(version, '8.0.0') && hugePages(host),
  ...hostRules,
};

const clusterRules: Rules<MongoSnapshot> = {
  'shared-host'({ members }) {
    const machines = members.map(({ name, member }) => ({
      name,
      machine: member instanceof Unseen ? member : member.machine,
    }));
    const known = machines.flatMap(({ name, machine }) =>
      machine instanceof Unseen ? [] : [{ name, on: machine.name }],
    );
    const problems = [...new Set(known.map(({ on }) => on))].flatMap((host): Problem[] => {
      const sharing = known.filter(({ on }) => on === host).map(({ name }) => name);
      const remedy = 'Run one mongod on a host. Each sizes its cache as if it were alone, and they fail together.';
      return sharing.length > 1
        ? [{ severity: 'warning', subject: sharing.join(', '), evidence: `They all run on ${host}.`, remedy }]
        : [];
    });
    return problems.length > 0
      ? problems
      : machines.map(({ machine }) => machine).find((machine) => machine instanceof Unseen);
  },

  drift: ({ members }) =>
    findDrift(
      'mongodb',
      members.map(({ name, member }) => ({ name, settings: member instanceof Unseen ? member : member.parameters })),
    ),
};

export const RULE_NAMES = Object.keys({ ...memberRules, ...clusterRules, ...indexRules });

export const judge = (snapshot: MongoSnapshot): Result[] => [
  ...snapshot.members.flatMap(({ name, member }) => apply(memberRules, name, member)),
  ...apply(clusterRules, snapshot.cluster, snapshot),
  ...apply(indexRules, snapshot.cluster, snapshot.indexes),
];
