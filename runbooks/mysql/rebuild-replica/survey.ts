import { readCloneStatus, readCloneTraits, readUncloneableTables } from '../../../adapters/mysql/clone.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { readChannelOptions } from '../../../adapters/mysql/replication.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { readLogged } from '../../../adapters/mysql/transactions.js';
import { canonical } from '../../../adapters/signer.js';
import type { Check, Facts } from '../../../workflows/contract.js';
import { anyFailed, list, must, probed, should } from '../../checks.js';
import type { Findings } from '../../runbook.js';
import type { NewChannel } from '../actions/replication.js';
import { mysqlProbe } from '../define.js';
import { checkReplicationAccount } from '../replication-account.js';
import { checkMember, checkNotManagedByShell, checkPrimary } from '../set-checks.js';
import { explainUnreadable, type Replica, readTopology } from '../topology.js';
import { checkPair, chooseDonor, donorFaults, isNeededAcknowledger, type Side } from './judge.js';

export interface SurveyArgs {
  member: string;
  donor?: string;
}

export interface Cast {
  member: Side & Replica;
  donor: Side;
  primary: Snapshot;
  channel: NewChannel;
  /** When the member's last clone began, by which this run's is told from it. */
  previousClone: string;
  dropsSemiSync: boolean;
}

const PRIVILEGES = ['SYSTEM_VARIABLES_ADMIN'];

/** The member's own state is a diagnosis and not a check, so the primary is looked for among the others. */
export async function survey(args: SurveyArgs, readers: Readers): Promise<Findings & { cast?: Cast }> {
  const otherNames = readers.cluster.members.map(({ name }) => name).filter((name) => name !== args.member);
  const [own, rest] = await Promise.all([
    readTopology(readers, { without: otherNames, privileges: PRIVILEGES }),
    readTopology(readers, { without: [args.member], privileges: PRIVILEGES }),
  ]);
  const [member] = own.members;
  const { primary, replicas } = rest;
  if (!member) return { checks: own.unreadable.map((unread) => explainUnreadable(unread, false)), facts: {} };

  const followers = rest.members.filter(({ channels }) =>
    channels.some(({ sourceUuid }) => sourceUuid === member.uuid),
  );
  const notPrimary = must('Is not a primary', member.name, followers.length === 0 && !(member.writable && !primary), {
    expected: 'a member that no other depends on',
    seen:
      followers.length > 0
        ? `it is the source of ${list(followers.map(({ name }) => name))}`
        : 'it is writable, and no other member is the primary',
    remedy: 'The primary is never rebuilt. Switch over first.',
  });
  if (notPrimary.status === 'fail') return { checks: [notPrimary], facts: {} };

  const checks: Check[] = [
    notPrimary,
    // A dead bystander does not matter, unless it may be the primary or was asked for.
    ...rest.unreadable.map((unread): Check => {
      const check = explainUnreadable(unread, false);
      return primary && unread.name !== args.donor ? { ...check, status: 'warn' } : check;
    }),
    ...checkPrimary(rest),
    ...[member, ...rest.members].map(checkNotManagedByShell),
  ];
  if (!primary || anyFailed(checks)) return { checks, facts: {} };

  const donor = args.donor
    ? [primary, ...replicas].find(({ name }) => name === args.donor)
    : chooseDonor(replicas, primary, member);
  const faults = donor ? donorFaults(donor, primary, member) : ['it is the member to be wiped'];
  checks.push(
    must('A healthy donor', donor?.name ?? args.donor, faults.length === 0, {
      expected: 'the primary or a sound replica of it, on the same version',
      seen: faults.join('; '),
      remedy: 'Pick another member with donor=.',
    }),
    should('The donor is a replica', donor?.name, donor !== primary, {
      expected: 'a healthy replica to copy from',
      seen: 'the primary serves as donor',
      remedy: 'The copy competes with your applications for its disk and network. bandwidth= limits it.',
    }),
    // Settings are not cloned, so those of the member have to be right already.
    ...[...new Set([member, primary, donor ?? primary])].flatMap((each) =>
      checkMember(each, [member, ...rest.members]),
    ),
    ...(await checkReplicationAccount(readers, primary)),
  );
  if (!donor) return { checks, facts: {} };

  let cast: Cast | undefined;
  const live = await probed('Ready for a clone', member.name, async () => {
    const found = await readCast(readers, { member, donor, primary, replicas });
    cast = found.cast;
    return found.checks;
  });
  return { checks: [...checks, ...live], facts: cast ? factsOf(cast) : {}, cast };
}

export const surveyProbe = mysqlProbe('rebuild-replica', survey);

async function readCast(
  readers: Readers,
  roles: { member: Snapshot; donor: Snapshot; primary: Snapshot; replicas: Snapshot[] },
): Promise<{ cast: Cast; checks: Check[] }> {
  const { primary, replicas } = roles;
  const [onMember, onDonor] = await Promise.all([readers.of(roles.member.name), readers.of(roles.donor.name)]);
  const errant = roles.member.executed.minus(await readLogged(await readers.of(primary.name)));
  const member = { ...roles.member, errant, traits: await readCloneTraits(onMember) };
  const donor = { ...roles.donor, traits: await readCloneTraits(onDonor) };
  const lastClone = await readCloneStatus(onMember);
  const uncloneable = await readUncloneableTables(onDonor);
  return {
    cast: {
      member,
      donor,
      primary,
      channel: await channelFor(member, donor, readers),
      previousClone: typeof lastClone === 'string' ? '' : lastClone.began,
      dropsSemiSync: isNeededAcknowledger(member, primary, replicas),
    },
    checks: [
      ...checkPair(donor, member),
      must('No clone under way', member.name, typeof lastClone === 'string' || lastClone.state !== 'running', {
        expected: 'none',
        seen: 'one is running',
        remedy: 'Wait for it to end.',
      }),
      must('Only InnoDB tables', donor.name, uncloneable.length === 0, {
        expected: 'none that a clone would leave empty',
        seen: uncloneable.join(', '),
        remedy: 'Convert them to InnoDB.',
      }),
    ],
  };
}

/** The member's own settings, which a clone overwrites. One that has no channel gets the donor's. */
async function channelFor(member: Snapshot, donor: Snapshot, readers: Readers): Promise<NewChannel> {
  const model = [member, donor].find(({ channels }) => channels.length === 1);
  const channel = model?.channels[0];
  if (!model || !channel)
    return { name: '', options: readers.cluster.tls === 'off' ? { GET_SOURCE_PUBLIC_KEY: 1 } : { SOURCE_SSL: 1 } };
  const options = await readChannelOptions(await readers.of(model.name), channel.name);
  return { name: channel.name, options: { ...options, SOURCE_DELAY: channel.delaySeconds } };
}

function factsOf({ member, donor, primary, channel, dropsSemiSync }: Cast): Facts {
  return {
    primary: `${primary.name} (${primary.uuid})`,
    donor: `${donor.name} (${donor.uuid})`,
    [`${member.name}: server UUID`]: member.uuid,
    [`${member.name}: transactions that the wipe destroys`]: member.errant?.toString() || 'none',
    [`${member.name}: channel settings`]: canonical(channel),
    'semi-sync during the rebuild': dropsSemiSync ? 'off' : 'as it is',
  };
}
