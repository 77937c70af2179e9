import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { readChannelOptions } from '../../../adapters/mysql/replication.js';
import type { SemiSync } from '../../../adapters/mysql/semi-sync.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { must } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import type { Steps } from '../../kit/steps.js';
import { harmless } from '../../kit/steps.js';
import { type Lines, linesIn } from '../../kit/words.js';
import type { NewChannel } from './actions/replication.js';
import { awaitCaughtUp } from './clone/actions.js';
import { warmStep } from './clone/warm.js';
import type { Replicating } from './topology/topology.js';
import { restore } from './traffic.js';

export interface Joiner {
  member: Snapshot;
  primary: Snapshot;
  channel: NewChannel;
  topology: Replicating;
}

export const defaultChannel = ({ tls }: MysqlCluster): NewChannel => ({
  name: '',
  options: tls === 'off' ? { GET_SOURCE_PUBLIC_KEY: 1 } : { SOURCE_SSL: 1 },
});

/** The member's own settings, which a clone overwrites. One that has no channel gets another's, but not its delay. */
export async function channelFor(member: Snapshot, others: Snapshot[], readers: Readers): Promise<NewChannel> {
  const model = [member, ...others].find(({ channels }) => channels.length === 1);
  const channel = model?.channels[0];
  if (!model || !channel) return defaultChannel(readers.cluster);
  const options = await readChannelOptions(await readers.of(model.name), channel.name);
  return { name: channel.name, options: { ...options, SOURCE_DELAY: model === member ? channel.delaySeconds : 0 } };
}

export const checkOneSource = ({ name, channels }: Snapshot): Check =>
  must('At most one source', name, channels.length <= 1, {
    problem: 'It has several sources',
    expected: 'one replication channel or none',
    seen: `multi-source replication with ${channels.length} channels`,
    remedy: 'Remove the channels that do not belong to this set.',
  });

/** It acknowledges if it did before, or if it comes in new to a semi-sync set. As a source it would stall itself. */
function semiSyncFor({ member, primary }: Joiner): SemiSync {
  const { source, replica } = member.semiSync;
  const acknowledges = replica || (replica === false && member.channels.length === 0 && primary.semiSync.source);
  return { ...(acknowledges && { replica: true }), ...(source && { source: false }) };
}

export const attachmentOf = (joiner: Joiner): ReturnType<Replicating['attach']> =>
  joiner.topology.attach({
    member: joiner.member.name,
    primary: joiner.primary.name,
    channel: joiner.channel,
    semiSync: semiSyncFor(joiner),
  });

interface Joining {
  /** What else stays as it is if the catching up is cancelled. */
  alsoLeft?: Lines;
  warmMs?: number;
  without?: string[];
  /** The proxies may not know it yet. */
  isNew?: boolean;
}

export function joinSteps(
  joiner: Joiner,
  cluster: MysqlCluster,
  { alsoLeft, warmMs = 0, without = [], isNew }: Joining = {},
): Steps {
  const [member, primary] = [joiner.member.name, joiner.primary.name];
  const left = [
    `${member} stays a read-only replica of ${primary}, and goes on catching up.`,
    cluster.hooks.restore && 'Its restore hook has not run, so it gets no traffic until you run that.',
    cluster.proxysql && 'Once it has caught up, pin-writer ends a drain on the proxies.',
    alsoLeft,
  ];
  return [
    attachmentOf(joiner).step,
    harmless(awaitCaughtUp.call(`Let ${member} catch up, and verify it`, [member], { member, primary }), {
      cancelLeaves: linesIn(left).join(' '),
    }),
    warmMs > 0 && { ...warmStep(member, primary, warmMs, cluster), cancelLeaves: linesIn(left).join(' ') },
    restore(member, without, { isNew }),
  ];
}
