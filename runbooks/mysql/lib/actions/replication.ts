import { memberOf } from '../../../../adapters/cluster.js';
import type { Changer, Reader } from '../../../../adapters/mysql/connection.js';
import {
  type ChannelOptions,
  changeAddress,
  createChannel,
  isReceiving,
  readChannels,
  startApplier,
  startReceiver,
  stopReceiver,
} from '../../../../adapters/mysql/replication.js';
import type { SemiSync } from '../../../../adapters/mysql/semi-sync.js';
import { setSemiSync } from '../../../../adapters/mysql/semi-sync.js';
import { readLogged } from '../../../../adapters/mysql/transactions.js';
import { ensureFenced, readWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { allDespiteFailures, pollUntil } from '../../../kit/wait.js';
import { list } from '../../../kit/words.js';
import { type MysqlContext, mysqlAction } from '../engine.js';
import { removeChannels, requireCopies } from './relay-log.js';
import { finishPromotion } from './roles.js';

/** How to set a channel up on a member that has none. The account comes from the config. */
export interface NewChannel {
  name: string;
  options: ChannelOptions;
}

const CONNECT_LIMIT_MS = 15_000;

/** Makes the member's receiver read from the source, without waiting for it to connect. */
export async function aimReceiver(
  member: Changer,
  source: string,
  context: MysqlContext,
  blank?: NewChannel,
): Promise<string> {
  const address = memberOf(context.cluster, source).replicationAddress;
  const [channel] = await readChannels(member);
  if (channel) {
    const aimed = channel.source.host === address.host && channel.source.port === address.port;
    if (aimed && channel.receiver !== 'stopped' && !channel.receiverError) return channel.name;
    // Only the receiver: a delayed replica then keeps what it has received, and nobody waits for a long transaction.
    await stopReceiver(member, channel.name);
    if (!aimed) {
      if ((await readChannels(member))[0]?.applier !== 'running') await requireCopies(member, context, source);
      await changeAddress(member, channel, address);
    }
    await startReceiver(member, channel.name);
    return channel.name;
  }
  const account = context.cluster.replication;
  if (!blank || !account) throw new Error(`${member.member} has no replication channel.`);
  await createChannel(member, { ...blank, source: address, account });
  await startReceiver(member, blank.name);
  return blank.name;
}

/** START REPLICA answers OK even when the receiver then fails, so only its status tells. */
async function awaitReceiver(member: Reader, channel: string, source: string, context: MysqlContext): Promise<void> {
  const failure = (cause: string): Error => new Error(`${member.member} cannot replicate from ${source}: ${cause}`);
  const connected = async (): Promise<boolean> => {
    const [status] = await readChannels(member);
    if (status?.receiverError) throw failure(status.receiverError);
    return isReceiving(member, channel);
  };
  if (!(await pollUntil(connected, CONNECT_LIMIT_MS, context.signal))) throw failure('its IO thread did not connect.');
}

/**
 * Connects the primary's receiver to its successor, while the applier stays off. This proves the account, TLS and
 * network before anything is fenced, and under semi-sync it puts an acknowledger in place ahead of the write pause.
 */
export const linkBack = mysqlAction(
  'link-back',
  async ({ member, source, channel }: { member: string; source: string; channel: NewChannel }, context) => {
    const [locked] = await context.lock(member);
    await awaitReceiver(locked, await aimReceiver(locked, source, context, channel), source, context);
    return { summary: `${member} can replicate from ${source}.` };
  },
);

export const unlink = mysqlAction('unlink', async ({ member }: { member: string }, context) => {
  const [locked] = await context.lock(member);
  const applies = (await readChannels(locked)).some(({ applier }) => applier === 'running');
  // The step leaves the member writable and its applier off, so someone has made it a replica since.
  if (applies && !(await readWriteMode(locked)).writable)
    throw new Error(`${member} replicates now, so its channel was left as it is.`);
  await removeChannels(locked, context);
  return { summary: `${member} has no replication channel.` };
});

export interface Following {
  members: string[];
  to: string;
  /** Set if `to` has just been promoted, and the step that did so has left the rest to this one. */
  finishes?: boolean;
  /** By member, what is set first. An old primary's applier would otherwise wait for acknowledgements itself. */
  semiSync?: Record<string, SemiSync>;
}

interface RepointArgs extends Following {
  channel: NewChannel;
}

export async function lockForNewRole(name: string, { semiSync }: Following, context: MysqlContext): Promise<Changer> {
  const [member] = await context.lock(name);
  if (semiSync?.[name]) await setSemiSync(member, semiSync[name]);
  return member;
}

export const repoint = mysqlAction('repoint', async (args: RepointArgs, context) => {
  const { members, to, finishes } = args;
  // Each member is locked and handled alone, so that a dead one does not keep the others on the old primary.
  await allDespiteFailures([
    ...members.map((member) => lockForNewRole(member, args, context).then(() => follow(member, args, context))),
    ...(finishes ? [lockForNewRole(to, args, context).then((primary) => finishPromotion(primary, context))] : []),
  ]);
  return {
    summary:
      members.length > 0
        ? `${list(members)} now ${members.length === 1 ? 'follows' : 'follow'} ${to}.`
        : `${to} has no channel.`,
  };
});

export async function follow(
  name: string,
  { to, channel }: Pick<RepointArgs, 'to' | 'channel'>,
  context: MysqlContext,
): Promise<void> {
  const [member] = await context.lock(name);
  await requireFollower(member, await context.readers.of(to));
  const channelName = await aimReceiver(member, to, context, channel);
  await startApplier(member, channelName);
  await awaitReceiver(member, channelName, to, context);
}

/** Fences the member, and fails if it was a second writable primary or holds writes that the primary lacks. */
export async function requireFollower(member: Changer, primary: Reader): Promise<void> {
  const { writable } = await readWriteMode(member);
  if (writable && !(await readWriteMode(primary)).writable)
    throw new Error(`${primary.member} is not writable and ${member.member} is, so ${member.member} was left so.`);
  await ensureFenced(member);
  const extra = (await readWriteMode(member)).executed.minus(await readLogged(primary));
  const problems = [
    writable && `Something made ${member.member} writable beside ${primary.member}; it is read-only again.`,
    !extra.isEmpty && `${member.member} has transactions that ${primary.member} lacks: ${extra}.`,
  ].filter(Boolean);
  if (problems.length > 0) throw new Error(problems.join(' '));
}
