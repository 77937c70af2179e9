/** Who may take over. Pure functions over a set. */

import { memberOf } from '../../../../adapters/cluster.js';
import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { understandsGtidTags } from '../../../../adapters/mysql/version.js';
import { formatDuration } from '../../../../adapters/units.js';
import { isOlder, seriesOf } from '../../../../adapters/version.js';
import { must, should } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import { list } from '../../../kit/words.js';
import { checkSemiSync } from './semi-sync.js';

const ANOTHER = 'pick another member with to=.';

export function checkEligible(candidate: Snapshot, cluster: MysqlCluster): Check[] {
  const { name, channels } = candidate;
  const delaySeconds = channels[0]?.delaySeconds ?? 0;
  return [
    must('May be promoted', name, memberOf(cluster, name).promotable, {
      problem: 'It may not be promoted',
      expected: 'a member that the config allows to be primary',
      seen: 'promotable: false',
      remedy: `Change the config, or ${ANOTHER}`,
    }),
    must('Not a delayed replica', name, delaySeconds === 0, {
      problem: 'It is a delayed replica',
      expected: 'no delay',
      seen: `a delay of ${formatDuration(delaySeconds * 1000)}`,
      remedy: `Remove its delay and let it catch up, or ${ANOTHER}`,
    }),
    must('Open to clients', name, candidate.variables.offline_mode !== 'ON', {
      problem: 'It is in offline_mode',
      expected: 'offline_mode=OFF',
      seen: 'offline_mode=ON, which turns applications away',
      remedy: `Turn it off, or ${ANOTHER}`,
    }),
  ];
}

export function checkCandidate(
  candidate: Snapshot,
  primary: Snapshot,
  replicas: Snapshot[],
  cluster: MysqlCluster,
): Check[] {
  const { name, version } = candidate;
  const others = replicas.filter((replica) => replica.name !== name);
  const { delaySeconds = 0, lagSeconds = null } = candidate.channels[0] ?? {};
  const older = [primary, ...others].filter((member) => isOlder(seriesOf(member.version), seriesOf(version)));
  return [
    ...checkEligible(candidate, cluster),
    // A stopped replica has no lag to show, and fails the set's own checks.
    must('Replication lag', name, delaySeconds > 0 || (lagSeconds ?? 0) * 1000 <= cluster.maxLagMs, {
      problem: 'It lags too far',
      expected: `at most ${formatDuration(cluster.maxLagMs)} behind ${primary.name}`,
      seen: `${lagSeconds} s behind`,
      remedy: `Wait for it to catch up, or ${ANOTHER}`,
    }),
    ...others.map((replica) => checkBinlogsKept(candidate, replica)),
    should('No replica older than its primary', name, older.length === 0, {
      problem: 'A replica would be older than its primary',
      expected: `replicas on the series of ${version} or later`,
      seen: list(older.map((member) => `${member.name} on ${member.version}`)),
      remedy: 'MySQL does not support replicating to an older series. Upgrade them soon.',
    }),
    ...older.map((member) =>
      must(
        'Tagged GTIDs are understood',
        member.name,
        !candidate.executed.hasTags || understandsGtidTags(member.version),
        {
          problem: 'It does not understand tagged GTIDs',
          expected: `a version that reads the tagged GTIDs of ${name}`,
          seen: `MySQL ${member.version}`,
          remedy: `Upgrade ${member.name} first.`,
        },
      ),
    ),
    ...checkSemiSync(primary, candidate, others),
  ];
}

/** Judged by what the replica has applied, since a restart can discard what it has only received. */
export function checkBinlogsKept(candidate: Snapshot, replica: Snapshot): Check {
  const gone = candidate.purged.minus(replica.executed);
  return must('Binary logs that it needs are kept', replica.name, gone.isEmpty, {
    problem: 'Binary logs that it needs are purged',
    expected: `${candidate.name} to have binary logs for all that ${replica.name} has yet to apply`,
    seen: `${candidate.name} has purged ${gone}`,
    remedy: `Wait for ${replica.name} to catch up, or ${ANOTHER}`,
  });
}

/** Best first: fewest failed checks, fewest warnings, an acknowledger, least lag, and then the config's order. */
export function rankCandidates(primary: Snapshot, replicas: Snapshot[], cluster: MysqlCluster): Snapshot[] {
  const scored = replicas.map((replica) => {
    const checks = checkCandidate(replica, primary, replicas, cluster);
    const having = (status: Check['status']): number => checks.filter((check) => check.status === status).length;
    const lag = replica.channels[0]?.lagSeconds ?? Number.MAX_SAFE_INTEGER;
    return { replica, score: [having('fail'), having('warn'), Number(!replica.semiSync.replica), lag] };
  });
  const compare = (a: number[], b: number[]): number =>
    a.map((value, index) => value - (b[index] ?? 0)).find(Boolean) ?? 0;
  return scored.sort((a, b) => compare(a.score, b.score)).map(({ replica }) => replica);
}
