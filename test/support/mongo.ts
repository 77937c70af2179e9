import { expect, vi } from 'vitest';
import { fileSize } from '../../infra/lab/mongo-workload.js';

export const TEST_COMMANDS = ['--setParameter=enableTestCommands=1'];
/** Unlike expect.poll, vi.waitFor also works while a file is being set up. */
const PATIENCE = { timeout: 60_000, interval: 50 };
const PAUSE = 'pauseCompactCommandBeforeWTCompact';

export const failPoint = (member, name, mode, data = {}) => member.admin({ configureFailPoint: name, mode, data });

/** Makes the next commands of this name from dbabot go wrong as `how` says. */
export const failCommand = (member, command, times, how) =>
  failPoint(member, 'failCommand', { times }, { failCommands: [command], appName: 'dbabot', ...how });

export const compactsOn = (member) =>
  member.client
    .db('admin')
    .aggregate([{ $currentOp: { allUsers: true } }, { $match: { 'command.compact': { $exists: true } } }])
    .toArray();

/** Keeps any compact on this member open until it is released. */
export async function holdCompact(member) {
  await failPoint(member, PAUSE, 'alwaysOn');
  return {
    reached: () => expect.poll(() => compactsOn(member)).toHaveLength(1),
    release: () => failPoint(member, PAUSE, 'off'),
  };
}

/** Keeps a step-down open once the member is a secondary, and before it has asked another to take over. */
export async function holdStepDown(member) {
  const name = 'stepdownHangBeforePerformingPostMemberStateUpdateActions';
  const { count } = await failPoint(member, name, 'alwaysOn');
  return {
    reached: () => member.admin({ waitForFailPoint: name, timesEntered: count + 1, maxTimeMS: 60_000 }),
    release: () => failPoint(member, name, 'off'),
  };
}

export const termOf = async (set) => (await (await set.primary()).admin({ replSetGetStatus: 1 })).term;

export const primaryName = async (set) => (await set.primary())?.name;

export const fileSizes = (members, what) => Promise.all(members.map((member) => fileSize(member, what)));

/** `changes` has, by member, what to change in its entry of the set's config. */
export async function reconfigureSet(set, changes) {
  const primary = await set.primary();
  const { config } = await primary.admin({ replSetGetConfig: 1 });
  const members = config.members.map((entry) => ({ ...entry, ...changes[set.members[entry._id].name] }));
  if (JSON.stringify(members) === JSON.stringify(config.members)) return;
  await primary.admin({ replSetReconfig: { ...config, members, version: config.version + 1 } });
  for (const member of set.members)
    await vi.waitFor(
      async () => expect((await member.anonymously({ hello: 1 })).setVersion).toBe(config.version + 1),
      PATIENCE,
    );
}

/** Makes the set as good as new, with its first member as the primary. */
export async function resetMongoSet(set) {
  for (const member of set.members) {
    if (!member.process.isRunning) await member.launch();
    for (const name of [PAUSE, 'failCommand', 'rsSyncApplyStop']) await failPoint(member, name, 'off');
    await member.admin({ replSetFreeze: 0 }).catch(() => {});
  }
  await set.awaitHealthy();
  await reconfigureSet(set, Object.fromEntries(set.members.map(({ name }) => [name, { priority: 1 }])));
  const [first] = set.members;
  await vi.waitFor(async () => {
    if ((await set.primary()) !== first) await first.admin({ replSetStepUp: 1 }).catch(() => {});
    expect(await primaryName(set)).toBe(first.name);
  }, PATIENCE);
  await set.awaitHealthy();
  const { databases } = await first.admin({ listDatabases: 1, nameOnly: true });
  for (const { name } of databases.filter(({ name }) => !['admin', 'config', 'local'].includes(name)))
    await first.client.db(name).dropDatabase({ writeConcern: { w: set.members.length } });
}
