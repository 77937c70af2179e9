import { formatAddress } from '../../../../../adapters/address.js';
import { memberOf } from '../../../../../adapters/cluster.js';
import { type Changer, readUuid } from '../../../../../adapters/mysql/connection.js';
import { readChannels } from '../../../../../adapters/mysql/replication.js';
import { type SemiSync, setSemiSync } from '../../../../../adapters/mysql/semi-sync.js';
import { instanceIn, readShellMetadata, type ShellInstance } from '../../../../../adapters/mysql/shell-metadata.js';
import { Reverted } from '../../../../kit/action.js';
import { allDespiteFailures, pollUntil } from '../../../../kit/wait.js';
import { list } from '../../../../kit/words.js';
import { removeChannels } from '../../actions/relay-log.js';
import type { Following } from '../../actions/replication.js';
import { lockForNewRole, requireFollower } from '../../actions/replication.js';
import { finishPromotion } from '../../actions/roles.js';
import { type MysqlContext, mysqlAction } from '../../engine.js';
import { isRunning } from '../../set/checks.js';
import { awaitEarlierShell, runShell } from './run.js';

/** A receiver that Shell has just started may still be connecting. */
const CONNECT_MS = 3000;

async function recordedOn(primary: string, uuid: string, context: MysqlContext): Promise<ShellInstance | undefined> {
  const metadata = await readShellMetadata(await context.readers.of(primary));
  if (metadata?.problem) throw new Error(`${primary} has ${metadata.problem}.`);
  return instanceIn(metadata, uuid);
}

async function isAttached(member: Changer, primary: string, context: MysqlContext): Promise<boolean> {
  if ((await recordedOn(primary, await readUuid(member), context))?.role !== 'secondary') return false;
  const source = await readUuid(await context.readers.of(primary));
  let [channel] = await readChannels(member);
  const settled = async (): Promise<boolean> => {
    [channel] = await readChannels(member);
    return channel?.receiver !== 'connecting' && (channel?.receiver !== 'running' || channel.sourceUuid === source);
  };
  await pollUntil(settled, CONNECT_MS, context.signal);
  return channel !== undefined && isRunning(channel) && channel.sourceUuid === source;
}

/** Always incremental: Shell's own clone would wipe without asking, and cannot be resumed. */
async function attach(member: Changer, primary: string, context: MysqlContext): Promise<void> {
  const name = member.member;
  // Shell refuses a channel that it did not make, such as the one that comes with a copy of a replica.
  await removeChannels(member, context);
  await requireFollower(member, await context.readers.of(primary));
  const known = await recordedOn(primary, await readUuid(member), context);
  const address = known?.address ?? formatAddress(memberOf(context.cluster, name).replicationAddress);
  const operation = ['rs', known ? 'rejoin-instance' : 'add-instance', address, '--recoveryMethod=incremental'];
  const ending = await runShell(primary, operation, context);
  if (!(await isAttached(member, primary, context)))
    throw new Error(`${name} is not a secondary of ${primary}. ${ending}`);
}

export const shellJoin = mysqlAction(
  'shell-join',
  async ({ member, primary, semiSync }: { member: string; primary: string; semiSync: SemiSync }, context) => {
    await awaitEarlierShell(primary, context);
    const [locked] = await context.lock(member);
    if (Object.keys(semiSync).length > 0) await setSemiSync(locked, semiSync);
    await attach(locked, primary, context);
    return { summary: `${member} is a secondary of ${primary}.` };
  },
);

/** After a change of primary. It has nothing to do unless Shell was cut short. */
export const shellMend = mysqlAction('shell-mend', async (args: Following, context) => {
  const { members, to, finishes } = args;
  await awaitEarlierShell(to, context);
  if (finishes) await finishPromotion(await lockForNewRole(to, args, context), context);
  const mended: string[] = [];
  async function mend(name: string): Promise<void> {
    const member = await lockForNewRole(name, args, context);
    if (await isAttached(member, to, context)) return;
    await attach(member, to, context);
    mended.push(name);
  }
  // Only one Shell can be at work on a set, so they take turns.
  const turns: Promise<void>[] = [];
  for (const name of members) turns.push(Promise.allSettled(turns).then(() => mend(name)));
  await allDespiteFailures(turns);
  return {
    summary: `MySQL Shell's metadata and the replicas agree${mended.length > 0 ? `, after rejoining ${list(mended)}` : ''}.`,
  };
});

export const shellRemove = mysqlAction(
  'shell-remove',
  async ({ primary, uuid, force }: { primary: string; uuid: string; force: boolean }, context) => {
    await awaitEarlierShell(primary, context);
    const instance = await recordedOn(primary, uuid, context);
    if (instance) {
      const ending = await runShell(
        primary,
        ['rs', 'remove-instance', instance.address, ...(force ? ['--force=true'] : [])],
        context,
      );
      if (await recordedOn(primary, uuid, context))
        throw new Reverted(`${instance.address} is still in the set. ${ending}`);
    }
    return { summary: "It is no longer in MySQL Shell's metadata." };
  },
);

export const shellCreate = mysqlAction('shell-create', async ({ primary }: { primary: string }, context) => {
  await awaitEarlierShell(primary, context);
  const [locked] = await context.lock(primary);
  const created = async (): Promise<boolean> =>
    (await recordedOn(primary, await readUuid(locked), context))?.role === 'primary';
  if (!(await created())) {
    const ending = await runShell(primary, ['dba', 'create-replica-set', context.cluster.name], context);
    if (!(await created())) throw new Error(`${primary} has no InnoDB ReplicaSet. ${ending}`);
  }
  return { summary: `${primary} is the primary of an InnoDB ReplicaSet.` };
});
