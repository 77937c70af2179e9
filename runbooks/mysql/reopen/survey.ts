import { formatAddress } from '../../../adapters/address.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { readReceived } from '../../../adapters/mysql/transactions.js';
import { anyFailed, must, probed, should } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import type { Check } from '../../kit/plan.js';
import { list } from '../../kit/words.js';
import { sourceOf } from '../lib/set/membership.js';
import { arrange, readMembers } from '../lib/set/read.js';
import type { Readings } from '../lib/set/set.js';
import { explainUnreadable, isSilence } from '../lib/set/unreadable.js';
import { topologyOf } from '../lib/topology/index.js';
import { recordedRole } from '../lib/topology/topology.js';
import { surveyTraffic } from '../lib/traffic.js';

export interface SurveyArgs {
  without: string[];
}

export interface Reopening {
  primary: Snapshot;
  /** Every member that answers. */
  members: string[];
}

/** Once for the plan, once at the gate, and once more with every member locked. */
export async function survey({ without }: SurveyArgs, readers: Readers): Promise<Survey<Reopening>> {
  const { cluster } = readers;
  const all = await readMembers(readers, { privileges: ['SYSTEM_VARIABLES_ADMIN'] });
  const { members, unreadable } = await arrange(readers, all);
  const names = all.members.map(({ name }) => name);
  const writable = members.filter((member) => member.writable);
  const sourceFor = ({ channels: [channel] }: Snapshot): string | undefined =>
    channel && (sourceOf(channel, all.members, cluster) ?? formatAddress(channel.source));
  const sources = [...new Set(all.members.flatMap((member) => sourceFor(member) ?? []))];
  const heads = all.members.filter(({ name, channels }) => channels.length === 0 && !cluster.departed.includes(name));
  const named = sources.length > 0 ? sources : heads.map(({ name }) => name);
  const primary = named.length === 1 ? all.members.find(({ name }) => name === named[0]) : undefined;
  if (primary?.writable && writable.length === 1)
    return { checks: [], found: { primary, members: names }, unchanged: `${primary.name} is writable already.` };

  const checks = [
    must('No member is writable', undefined, writable.length === 0, {
      problem: 'A member is writable already',
      expected: 'none, since there would then be two',
      seen: list(writable.map(({ name }) => name)),
      remedy: 'If that is not the primary, run fence on it first.',
    }),
    ...unreadable.map((member) => checkSilent(member, without, sources)),
    must('The replicas name one primary', undefined, primary !== undefined, {
      problem: 'The replicas do not name one primary',
      expected: 'one member that answers, and that every replica follows',
      seen: sources.length > 0 ? `they follow ${list(sources)}` : 'no member replicates',
      remedy:
        sources.length === 1
          ? 'If it is gone, run failover.'
          : "Run dbabot rescue on a worker's host, which takes a name with --primary.",
    }),
  ];
  if (!primary || anyFailed(checks)) return { checks };

  const hooks = await surveyTraffic(readers, ['route'], { without });
  const replicas = all.members.filter((member) => member.channels.length > 0);
  // The record may be out of date, if someone has brought the member back and promoted it by hand.
  const takenOut = cluster.departed.includes(primary.name) && replicas.length < cluster.members.length - 1;
  const topology = topologyOf(members);
  const rival = heads.find((head) => !primary.executed.contains(head.executed) && head.databases.length > 0);
  checks.push(
    must(
      'It has not been replaced',
      primary.name,
      topology.record ? recordedRole(topology, primary.uuid) === 'primary' : !takenOut && !rival,
      {
        problem: 'It has been replaced',
        expected: 'the last primary that the set had',
        seen: rival
          ? `${rival.name} follows nobody, and has more`
          : 'a member that a failover or a removal has taken out',
        remedy: 'Open the member that replaced it by hand, and rejoin the others to it.',
      },
    ),
    ...(await Promise.all(replicas.map((replica) => checkNotAhead(replica, primary, readers)))).flat(),
    ...hooks.checks,
  );
  return {
    checks,
    facts: { primary: `${primary.name} (${primary.uuid})`, ...hooks.facts },
    found: { primary, members: names },
  };
}

function checkSilent(member: Readings['unreadable'][number], without: string[], sources: string[]): Check {
  const { name, error } = member;
  if (!isSilence(error) || sources.includes(name) || !without.includes(name))
    return explainUnreadable(member, !sources.includes(name));
  return should('Left out', name, false, {
    problem: 'It is left out',
    expected: 'every member to answer',
    seen: 'it does not, and is left out with without=',
    remedy: 'Make sure that it is not writable.',
  });
}

/** A primary that lost commits in its crash would give their GTIDs to other transactions. */
const checkNotAhead = ({ name }: Snapshot, primary: Snapshot, readers: Readers): Promise<Check[]> =>
  probed('The primary has all that it had sent', name, async () => {
    const lost = (await readReceived(await readers.of(name))).minus(primary.executed);
    const errant = lost.notFrom(primary.uuid);
    return [
      must('The primary has all that it had sent', name, errant.contains(lost), {
        problem: 'A replica has transactions that the primary has lost',
        expected: `nothing from ${primary.name} that ${primary.name} lacks`,
        seen: `${name} has ${lost.minus(errant)}`,
        remedy: `To keep them, stop ${primary.name} and run failover.`,
      }),
    ];
  });
