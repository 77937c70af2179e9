import { memberOf } from '../../../adapters/cluster.js';
import { Superseded, sentenceOf } from '../../../adapters/errors.js';
import type { Changer, Reader } from '../../../adapters/mysql/connection.js';
import {
  type ChannelOptions,
  createChannel,
  isReceiving,
  moveReceiver,
  readChannels,
  removeChannel,
  startApplier,
  startReceiver,
} from '../../../adapters/mysql/replication.js';
import { readLogged } from '../../../adapters/mysql/transactions.js';
import { ensureFenced, readWriteMode } from '../../../adapters/mysql/write-mode.js';
import { list } from '../../checks.js';
import { pollUntil } from '../../wait.js';
import { type MysqlContext, mysqlAction } from '../define.js';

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
    if (!aimed || channel.receiver === 'stopped' || channel.receiverError) await moveReceiver(member, channel, address);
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
  if (!(await pollUntil(connected, CONNECT_LIMIT_MS, context.signal))) throw failure('its receiver did not connect.');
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

export const unlink = mysqlAction(
  'unlink',
  async ({ member, channel }: { member: string; channel: string }, context) => {
    const [locked] = await context.lock(member);
    await removeChannel(locked, channel);
    return { summary: `${member} has no replication channel.` };
  },
);

interface RepointArgs {
  members: string[];
  to: string;
  channel: NewChannel;
}

export const repoint = mysqlAction('repoint', async (args: RepointArgs, context) => {
  // Each member is locked and handled alone, so that a dead one does not keep the others on the old primary.
  const results = await Promise.allSettled(args.members.map((member) => follow(member, args, context)));
  const errors: unknown[] = results.filter((result) => result.status === 'rejected').map(({ reason }) => reason);
  if (errors.length > 0) {
    throw (
      errors.find((error) => error instanceof Superseded) ??
      (errors.length === 1 ? errors[0] : new Error(errors.map(sentenceOf).join(' ')))
    );
  }
  return { summary: `${list(args.members)} now ${args.members.length === 1 ? 'follows' : 'follow'} ${args.to}.` };
});

export async function follow(
  name: string,
  { to, channel }: Omit<RepointArgs, 'members'>,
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
