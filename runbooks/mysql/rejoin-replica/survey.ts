import type { Readers } from '../../../adapters/mysql/connection.js';
import { must, should } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { faultsOf } from '../lib/clone/judge.js';
import { whyClone } from '../lib/clone/why.js';
import { channelFor, checkOneSource, type Joiner } from '../lib/joining.js';
import { surveyAround } from '../lib/set/around.js';
import { checkMember } from '../lib/set/checks.js';
import { ROLE_PRIVILEGES } from '../lib/set/read.js';
import { faultsOnRecord } from '../lib/topology/topology.js';

export async function survey(
  args: { member: string; without?: string[] },
  readers: Readers,
): Promise<Survey<Joiner & { faults: string[] }>> {
  const around = await surveyAround(args.member, readers, {
    never: 'rejoined',
    privileges: ROLE_PRIVILEGES,
    without: args.without,
  });
  const { checks, facts, member, set } = around;
  if (!member || !set) return around;

  const { name, channels } = member;
  const { primary, replicas, topology } = set;
  // One that has a channel has been a replica, however few transactions there have been.
  const isFresh = channels.length > 0 && member.executed.isEmpty && member.errant?.isEmpty && primary.purged.isEmpty;
  const obstacle = isFresh ? undefined : whyClone(member, primary);
  const applierError = channels[0]?.applierError;
  const faults = [...faultsOf(member, primary), ...faultsOnRecord(topology, member)];
  return {
    checks: [
      ...checks,
      checkOneSource(member),
      ...[member, primary].flatMap((each) => checkMember(each, [member, ...set.members])),
      must('Its data allows a rejoin', name, obstacle === undefined, {
        problem: 'Its data does not allow a rejoin',
        expected: `a member that ${primary.name}'s binary logs can bring up to date`,
        seen: obstacle ?? '',
        remedy: `It needs rebuild-replica with member=${name}, which erases it.${member.writable ? ` It is writable, so run fence with member=${name} first.` : ''}`,
      }),
      should('Its SQL thread has not failed', name, applierError === undefined, {
        problem: 'Its SQL thread has failed',
        expected: 'no error',
        seen: applierError ?? '',
        remedy: 'Unless the cause has been repaired it will fail again, and the member then needs a rebuild.',
      }),
      ...(await topology.checkAttach(primary, readers)),
    ],
    facts,
    found: { member, primary, faults, topology, channel: await channelFor(member, replicas, readers) },
    unchanged: faults.length === 0 && `${name} follows ${primary.name} already.`,
  };
}
