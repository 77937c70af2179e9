import type { Readers } from '../../../adapters/mysql/connection.js';
import { anyFailed, must, probed } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { surveyAround } from '../lib/set/around.js';
import { checkMember } from '../lib/set/checks.js';
import { sourceOf } from '../lib/set/membership.js';
import { ROLE_PRIVILEGES } from '../lib/set/read.js';
import { type Diagnosis, diagnoseErrant, diagnoseThreads } from './diagnose.js';

export interface Repair extends Omit<Diagnosis, 'checks'> {
  primary: string;
  delaySeconds: number;
}

export async function survey({ member: name }: { member: string }, readers: Readers): Promise<Survey<Repair>> {
  const around = await surveyAround(name, readers, { never: 'repaired as a replica', privileges: ROLE_PRIVILEGES });
  const { member, set } = around;
  if (!member || !set) return around;
  const [{ primary }, [channel, another]] = [set, member.channels];
  const follows =
    channel && !another && channel.autoPosition && sourceOf(channel, set.members, readers.cluster) === primary.name;
  const isReplica = must('It is a replica of the primary', name, Boolean(follows) && !member.writable, {
    problem: 'It is not a read-only replica of the primary',
    expected: `a read-only member with one channel, from ${primary.name}`,
    seen: member.writable ? 'it is writable' : channel ? 'it is set to replicate otherwise' : 'it has no channel',
    remedy: `Run ${member.writable ? 'fence' : 'rejoin-replica'} with member=${name} first.`,
  });
  const checks = [...around.checks, isReplica, ...checkMember(member, [member, ...set.members])];
  if (!channel || anyFailed(checks)) return { checks };

  const diagnoses: Diagnosis[] = [];
  const judged = await probed('It can be diagnosed', name, async () => {
    diagnoses.push(
      await diagnoseErrant(member, primary, readers),
      await diagnoseThreads(member, channel, primary, readers),
    );
    return diagnoses.flatMap((each) => each.checks);
  });
  const [findings, remedies] = [diagnoses.flatMap((each) => each.findings), diagnoses.flatMap((each) => each.remedies)];
  return {
    checks: [...checks, ...judged],
    facts: {
      ...around.facts,
      [`${name}: errant transactions`]: String(member.errant) || 'none',
      [`${name}: failed transaction`]: channel.applierFailure?.gtid ?? 'none',
      [`${name}: what mends it`]: remedies.map(({ kind }) => kind).join(', ') || 'nothing',
    },
    found: { primary: primary.name, delaySeconds: channel.delaySeconds, findings, remedies },
    unchanged: remedies.length === 0 && `${name} replicates from ${primary.name}, and has no errant transaction.`,
  };
}
