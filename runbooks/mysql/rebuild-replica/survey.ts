import type { Readers } from '../../../adapters/mysql/connection.js';
import { canonical } from '../../../adapters/signer.js';
import { probed } from '../../checks.js';
import type { Findings } from '../../runbook.js';
import { isNeededAcknowledger } from '../copy/judge.js';
import { type Copy, surveyCopy } from '../copy/survey.js';
import { mysqlProbe } from '../define.js';
import { channelFor, type Joiner } from '../joining.js';
import { checkReplicationAccount } from '../replication-account.js';
import { checkMember } from '../set-checks.js';
import { surveyAround } from '../subject.js';

export interface SurveyArgs {
  member: string;
  donor?: string;
}

export interface Cast extends Copy, Pick<Joiner, 'channel' | 'throughShell'> {
  dropsSemiSync: boolean;
}

export async function survey(args: SurveyArgs, readers: Readers): Promise<Findings & { cast?: Cast }> {
  const options = { never: 'rebuilt', privileges: ['SYSTEM_VARIABLES_ADMIN'], needed: args.donor };
  const { checks, facts, member, set } = await surveyAround(args.member, readers, options);
  if (!member || !set) return { checks, facts };

  const { primary, replicas } = set;
  const { copy, checks: copyChecks } = await surveyCopy({ member, primary, replicas, donor: args.donor }, readers);
  // Settings are not cloned, so those of the member have to be right already.
  const involved = [member, ...set.members.filter(({ name }) => name === primary.name || name === copy?.donor.name)];
  checks.push(
    ...copyChecks,
    ...involved.flatMap((each) => checkMember(each, [member, ...set.members])),
    ...(set.shell ? [] : await checkReplicationAccount(readers, primary)),
  );
  if (!copy) return { checks, facts };

  let cast: Cast | undefined;
  const read = await probed('Channel settings', member.name, async () => {
    const channel = await channelFor(member, [copy.donor], readers);
    const dropsSemiSync = isNeededAcknowledger(member, primary, replicas);
    cast = { ...copy, channel, dropsSemiSync, throughShell: set.shell !== undefined };
    Object.assign(facts, {
      donor: `${copy.donor.name} (${copy.donor.uuid})`,
      [`${member.name}: transactions that the wipe destroys`]: member.errant?.toString() || 'none',
      [`${member.name}: channel settings`]: canonical(channel),
      'semi-sync during the rebuild': dropsSemiSync ? 'off' : 'as it is',
    });
    return [];
  });
  return { checks: [...checks, ...read], facts, cast };
}

export const surveyProbe = mysqlProbe('rebuild-replica', survey);
