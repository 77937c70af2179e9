import { type CloneTraits, canClone } from '../../../../adapters/mysql/clone.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { must, should } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import { list } from '../../../kit/words.js';
import { describeThreads, EMPTIED, isRunning } from '../set/checks.js';
import type { Replica } from '../set/set.js';

const SMALLEST_PACKET = 2 * 1024 ** 2;

export function faultsOf(member: Replica, primary: Snapshot): string[] {
  const [channel] = member.channels;
  const gone = primary.purged.minus(member.executed);
  return [
    member.emptied && EMPTIED,
    member.writable && 'it was left writable',
    !channel && 'it has no replication channel',
    member.channels.length > 1 && 'it has several replication channels',
    channel && !isRunning(channel) && describeThreads(channel),
    channel?.sourceUuid && channel.sourceUuid !== primary.uuid && `it does not replicate from ${primary.name}`,
    channel?.filters.length && 'it has replication filters',
    member.errant && !member.errant.isEmpty && `it has diverged, with the errant transactions ${member.errant}`,
    !gone.isEmpty && `${primary.name} has purged transactions that it needs`,
  ].filter((fault): fault is string => typeof fault === 'string' && fault !== '');
}

export function diagnose(member: Replica, primary: Snapshot): string {
  const faults = faultsOf(member, primary);
  if (faults.length === 0) return `${member.name} shows no fault in its replication.`;
  const dataLooksSound =
    !member.emptied &&
    member.errant?.isEmpty &&
    member.executed.contains(primary.purged) &&
    !member.channels.some(({ applierError }) => applierError);
  const rejoin = dataLooksSound ? ` By its GTIDs, pointing it at ${primary.name} again would do, without a wipe.` : '';
  return `Why ${member.name} is broken: ${faults.join('; ')}.${rejoin}`;
}

export function donorFaults(donor: Replica, primary: Snapshot, member: Snapshot): string[] {
  return [
    ...(donor.name === primary.name ? [] : faultsOf(donor, primary)),
    ...(donor.channels[0]?.delaySeconds ? ['it is delayed'] : []),
    ...(canClone(donor.version, member.version)
      ? []
      : [`MySQL ${donor.version} cannot be cloned to ${member.version}`]),
  ];
}

/** The least lagging healthy replica, since a donor is slowed down by the copy. The primary only if there is none. */
export function chooseDonor(replicas: Replica[], primary: Snapshot, member: Snapshot): Replica {
  const lag = ({ channels }: Replica): number => channels[0]?.lagSeconds ?? Number.MAX_SAFE_INTEGER;
  const healthy = replicas.filter((replica) => donorFaults(replica, primary, member).length === 0);
  return healthy.sort((a, b) => lag(a) - lag(b))[0] ?? primary;
}

export interface Side extends Snapshot {
  traits: CloneTraits;
}

export function checkPair(donor: Side, member: Side): Check[] {
  const differing = Object.entries(donor.traits.mustMatch).filter(
    ([name, value]) => member.traits.mustMatch[name] !== value,
  );
  const lacking = donor.traits.plugins.filter(
    (plugin) => plugin !== 'clone' && !member.traits.plugins.includes(plugin),
  );
  // Clone is content with a library that the member could load, and finds that out before it wipes anything.
  const isRefused = lacking.some((plugin) => donor.traits.builtInPlugins.includes(plugin));
  return [
    must('Same platform and storage settings as the donor', member.name, differing.length === 0, {
      problem: "Its platform or storage settings differ from the donor's",
      expected: differing.map(([name, value]) => `${name}=${value}`).join(', '),
      seen: differing.map(([name]) => `${name}=${member.traits.mustMatch[name]}`).join(', '),
      remedy: `Make them equal to those of ${donor.name}, or pick another donor with donor=.`,
    }),
    (isRefused ? must : should)("Has the donor's plugins", member.name, lacking.length === 0, {
      problem: 'It lacks plugins that the donor has',
      expected: `every plugin that is active on ${donor.name}`,
      seen: `it lacks ${list(lacking)}`,
      remedy: isRefused
        ? `Enable them on ${member.name}.`
        : `Their libraries have to be in the plugin_dir of ${member.name}, or the clone stops before it wipes anything.`,
    }),
    ...[donor, member].map(({ name, traits }) =>
      must('Packets are large enough for a clone', name, traits.maxPacket >= SMALLEST_PACKET, {
        problem: 'max_allowed_packet is too small for a clone',
        expected: 'max_allowed_packet of at least 2 MB',
        seen: `${traits.maxPacket} bytes`,
        remedy: 'Raise it.',
      }),
    ),
    checkPrivileges(donor, ['BACKUP_ADMIN', 'REFERENCES']),
    checkPrivileges(member, ['CLONE_ADMIN', 'CONNECTION_ADMIN', 'RELOAD', 'REPLICATION_SLAVE_ADMIN']),
  ];
}

function checkPrivileges({ name, account, privileges, traits }: Side, needed: string[]): Check {
  const toInstall = traits.plugins.includes('clone') ? [] : ['INSERT ON mysql.plugin', 'CONNECTION_ADMIN'];
  const missing = [...new Set([...needed, ...toInstall])].filter((privilege) => !privileges.has(privilege));
  return must('Privileges for a clone', name, missing.length === 0, {
    problem: 'Privileges for a clone are missing',
    expected: 'every privilege that this needs',
    seen: `${account} lacks ${missing.join(', ')}`,
    remedy: `Grant them. If replication to ${name} is broken, do so on ${name} itself as well.`,
  });
}

/** Whether commits on the primary would wait for the member that is about to be wiped. */
export function isNeededAcknowledger(member: Snapshot, primary: Snapshot, others: Snapshot[]): boolean {
  const working = others.filter(
    ({ acknowledges, channels: [channel] }) => acknowledges && channel?.receiver === 'running',
  );
  return (
    Boolean(primary.semiSync.source && member.semiSync.replica) &&
    working.length < (primary.semiSync.acknowledgements ?? 1)
  );
}
