import type { Readers } from '../../../adapters/mysql/connection.js';
import { must } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { faultsOf } from '../lib/clone/judge.js';
import { type Copy, surveyCopy } from '../lib/clone/survey.js';
import { whyClone } from '../lib/clone/why.js';
import { type Fix, surveySettings } from '../lib/configure.js';
import { channelFor, type Joiner } from '../lib/joining.js';
import { surveyAround } from '../lib/set/around.js';
import { checkMember } from '../lib/set/checks.js';
import { ROLE_PRIVILEGES } from '../lib/set/read.js';
import { faultsOnRecord, recordedRole } from '../lib/topology/topology.js';

export interface Newcomer extends Joiner {
  fixes: Fix[];
  clone?: { reason: string; copy: Copy };
}

export async function survey(
  args: { member: string; donor?: string; without?: string[] },
  readers: Readers,
): Promise<Survey<Newcomer>> {
  const around = await surveyAround(args.member, readers, {
    never: 'added',
    privileges: ROLE_PRIVILEGES,
    needed: args.donor,
    without: args.without,
  });
  const { checks, facts, member, set } = around;
  if (!member || !set) return around;

  const { primary, replicas, topology } = set;
  const known = member.channels.length > 0 || recordedRole(topology, member.uuid) !== undefined;
  if ([...faultsOf(member, primary), ...faultsOnRecord(topology, member)].length === 0)
    return { checks, facts, unchanged: `${member.name} is a replica in the set already.` };
  const isNew = must('New to the set', member.name, !known, {
    problem: 'It is in a set already',
    expected: 'a server that replicates from nobody',
    seen: member.channels.length > 0 ? 'it has a replication channel' : `it is in ${topology.record?.name}`,
    remedy: 'Use rejoin-replica or rebuild-replica.',
  });
  if (known) return { checks: [...checks, isNew], facts };

  const settings = await surveySettings([member], set.members, { topology, readers });
  const reason = whyClone(member, primary);
  const copying = reason ? await surveyCopy({ member, primary, replicas, donor: args.donor }, readers) : undefined;
  const copy = copying?.copy;
  return {
    checks: [
      ...checks,
      isNew,
      ...checkMember(primary, set.members),
      ...settings.checks,
      ...(copying?.checks ?? []),
      ...(await topology.checkAttach(primary, readers)),
    ],
    facts: {
      ...facts,
      ...settings.facts,
      method: copy ? `a clone of ${copy.donor.name} (${copy.donor.uuid})` : 'the binary logs',
      [`${member.name}: databases`]: member.databases.join(', ') || 'none',
      [`${member.name}: transactions of its own`]: member.errant?.toString() || 'none',
    },
    chosen: { donor: copy?.donor.name },
    found: {
      member,
      primary,
      channel: await channelFor(member, replicas, readers),
      topology,
      fixes: settings.fixes,
      clone: reason && copy ? { reason, copy } : undefined,
    },
  };
}
