import { type CloneSettings, ensureClonePlugin, setCloneSettings } from '../../../../adapters/mysql/clone.js';
import { readChannels, startApplier, startReceiver, stopChannel } from '../../../../adapters/mysql/replication.js';
import { type SemiSync, setSemiSync } from '../../../../adapters/mysql/semi-sync.js';
import { ensureFenced, readWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { chase } from '../actions/catch-up.js';
import { removeChannels } from '../actions/relay-log.js';
import { follow, type NewChannel } from '../actions/replication.js';
import { isOnlyWriter, refuseOnlyWriter } from '../actions/roles.js';
import { describeFollower } from '../actions/verify.js';
import { mysqlAction } from '../engine.js';

export const installPlugin = mysqlAction(
  'install-clone-plugin',
  async ({ member, fenced }: { member: string; fenced: boolean }, context) => {
    const [locked] = await context.lock(member);
    await ensureClonePlugin(locked, fenced);
    return { summary: `${member} has the clone plugin.` };
  },
);

export const takeOut = mysqlAction('take-out', async ({ member }: { member: string }, context) => {
  const [locked] = await context.lock(member);
  await refuseOnlyWriter(locked, context);
  await ensureFenced(locked);
  for (const { name } of await readChannels(locked)) await stopChannel(locked, name);
  return { summary: `${member} was made read-only, and its replication was stopped.` };
});

interface Threads {
  member: string;
  receivers: string[];
  appliers: string[];
}

/** The member stays read-only: an undo never makes a second writable primary. */
export const putBack = mysqlAction('put-back', async ({ member, receivers, appliers }: Threads, context) => {
  const [locked] = await context.lock(member);
  if (await isOnlyWriter(locked, context)) return { summary: `${member} is the primary now, and stays so.` };
  await ensureFenced(locked);
  for (const channel of receivers) await startReceiver(locked, channel);
  for (const channel of appliers) await startApplier(locked, channel);
  return { summary: `${member} replicates as it did.` };
});

interface RejoinArgs {
  member: string;
  primary: string;
  channel: NewChannel;
  semiSync: SemiSync;
}

export const rejoinCopy = mysqlAction(
  'rejoin-copy',
  async ({ member, primary, channel, semiSync }: RejoinArgs, context) => {
    const [locked] = await context.lock(member);
    // A copy of a replica arrives with the donor's channel, already running.
    await removeChannels(locked, context);
    if (Object.keys(semiSync).length > 0) await setSemiSync(locked, semiSync);
    await follow(member, { to: primary, channel }, context);
    return { summary: `${member} follows ${primary}.` };
  },
);

export const awaitCaughtUp = mysqlAction(
  'await-caught-up',
  async ({ member, primary }: { member: string; primary: string }, context) => {
    const [locked] = await context.lock(member);
    const source = await context.readers.of(primary);
    await context.recordMembership(member, true);
    if (!(await readChannels(locked))[0]?.delaySeconds) {
      await chase(locked, source, { closeMs: context.cluster.maxLagMs, limitMs: Number.POSITIVE_INFINITY }, context);
    }
    const state = await describeFollower(locked, source);
    return {
      summary: `${member} is ${state}.`,
      figures: [{ label: member, text: `read-only, replicating from ${primary}, ${state}` }],
    };
  },
);

export const restoreCloneSettings = mysqlAction(
  'restore-clone-settings',
  async ({ member, settings }: { member: string; settings: CloneSettings }, context) => {
    const [locked] = await context.lock(member);
    await setCloneSettings(locked, settings);
    // A clone that ended early can leave `super_read_only` lifted.
    if (!(await readWriteMode(locked)).writable) await ensureFenced(locked);
    return { summary: `${member} has its earlier clone settings.` };
  },
);
