import type { Readers } from '../../../adapters/mysql/connection.js';
import { canonical } from '../../../adapters/signer.js';
import { probed } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { isNeededAcknowledger } from '../lib/clone/judge.js';
import { type Copy, surveyCopy } from '../lib/clone/survey.js';
import { channelFor, type Joiner } from '../lib/joining.js';
import { surveyAround } from '../lib/set/around.js';
import { checkMember } from '../lib/set/checks.js';

export interface SurveyArgs {
  member: string;
  donor?: string;
}

export interface Rebuild extends Copy, Pick<Joiner, 'channel' | 'topology'> {
  dropsSemiSync: boolean;
}

export async function survey(args: SurveyArgs, readers: Readers): Promise<Survey<Rebuild>> {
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
    ...(await set.topology.checkAttach(primary, readers)),
  );
  if (!copy) return { checks, facts };

  let found: Rebuild | undefined;
  const read = await probed('Channel settings', member.name, async () => {
    const channel = await channelFor(member, [copy.donor], readers);
    const dropsSemiSync = isNeededAcknowledger(member, primary, replicas);
    found = { ...copy, channel, dropsSemiSync, topology: set.topology };
    Object.assign(facts, {
      donor: `${copy.donor.name} (${copy.donor.uuid})`,
      [`${member.name}: transactions that the wipe destroys`]: member.errant?.toString() || 'none',
      [`${member.name}: channel settings`]: canonical(channel),
      'semi-sync during the rebuild': dropsSemiSync ? 'off' : 'as it is',
    });
    return [];
  });
  return { checks: [...checks, ...read], facts, found, chosen: { donor: copy.donor.name } };
}
