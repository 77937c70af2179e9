import type { Manifest } from '../../../adapters/backups/manifest.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { canonical } from '../../../adapters/signer.js';
import { probed } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { isNeededAcknowledger } from '../lib/clone/judge.js';
import { surveySeed } from '../lib/clone/seed.js';
import { type Copy, surveyCopy, surveyPair } from '../lib/clone/survey.js';
import { channelFor, type Joiner } from '../lib/joining.js';
import { surveyAround } from '../lib/set/around.js';
import { checkMember } from '../lib/set/checks.js';

export interface SurveyArgs {
  member: string;
  donor?: string;
  from?: string;
  without?: string[];
}

export interface Rebuild extends Copy, Pick<Joiner, 'channel' | 'topology'> {
  dropsSemiSync: boolean;
  /** The backup that takes the donor's place. */
  seed?: Manifest;
}

export async function survey(args: SurveyArgs, readers: Readers): Promise<Survey<Rebuild>> {
  const options = {
    never: 'rebuilt',
    privileges: ['SYSTEM_VARIABLES_ADMIN'],
    needed: args.donor,
    without: args.without,
  };
  const { checks, facts, member, set } = await surveyAround(args.member, readers, options);
  if (!member || !set) return { checks, facts };

  const { primary, replicas } = set;
  // The scratch server that opens a backup has the primary's settings.
  const { copy, checks: copyChecks } = args.from
    ? await surveyPair({ member, primary, donor: primary }, readers)
    : await surveyCopy({ member, primary, replicas, donor: args.donor }, readers);
  const seed = args.from ? await surveySeed(args.from, { member, primary }, readers.cluster) : undefined;
  Object.assign(facts, seed?.facts);
  // Settings are not cloned, so those of the member have to be right already.
  const involved = [
    { ...member, emptied: false },
    ...set.members.filter(({ name }) => name === primary.name || name === copy?.donor.name),
  ];
  checks.push(
    ...copyChecks,
    ...(seed?.checks ?? []),
    ...involved.flatMap((each) => checkMember(each, [member, ...set.members])),
    ...(await set.topology.checkAttach(primary, readers)),
  );
  if (!copy) return { checks, facts };

  let found: Rebuild | undefined;
  const read = await probed('Channel settings', member.name, async () => {
    const channel = await channelFor(member, args.from ? replicas : [copy.donor], readers);
    const dropsSemiSync = isNeededAcknowledger(member, primary, replicas);
    found = { ...copy, channel, dropsSemiSync, seed: seed?.manifest, topology: set.topology };
    Object.assign(facts, {
      donor: `${copy.donor.name} (${copy.donor.uuid})`,
      [`${member.name}: transactions that the wipe destroys`]: member.errant?.toString() || 'none',
      [`${member.name}: channel settings`]: canonical(channel),
      'semi-sync during the rebuild': dropsSemiSync ? 'off' : 'as it is',
    });
    return [];
  });
  return { checks: [...checks, ...read], facts, found, chosen: args.from ? {} : { donor: copy.donor.name } };
}
