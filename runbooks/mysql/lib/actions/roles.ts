/** What an action has to make sure of, under a member's lock, before it changes whether that member takes writes. */

import type { Changer, Readers } from '../../../../adapters/mysql/connection.js';
import { readWriteMode, unpersistWriteMode } from '../../../../adapters/mysql/write-mode.js';
import { Reverted } from '../../../kit/action.js';
import { list } from '../../../kit/words.js';
import type { MysqlContext } from '../engine.js';
import { removeChannels } from './relay-log.js';

/** Of the members that answer. */
export async function writableBeside(name: string, readers: Readers): Promise<string[]> {
  const others = readers.cluster.members.map((member) => member.name).filter((other) => other !== name);
  const modes = await Promise.all(
    others.map((other) =>
      readers
        .of(other)
        .then(readWriteMode)
        .catch(() => undefined),
    ),
  );
  return others.filter((_, index) => modes[index]?.writable);
}

/** For a step that may come after a change of primary. */
export async function findPrimary({ readers, members }: MysqlContext): Promise<string> {
  const writable = (await writableBeside('', readers)).filter((name) => members.includes(name));
  if (writable.length === 1) return writable[0] as string;
  throw new Error(
    writable.length > 1 ? `${list(writable)} are both writable.` : `None of ${list(members)} is writable.`,
  );
}

/** A person or a rescue may have promoted it since the gate, as during a pause. */
export const isOnlyWriter = async (member: Changer, { readers }: MysqlContext): Promise<boolean> =>
  (await readWriteMode(member)).writable && (await writableBeside(member.member, readers)).length === 0;

export async function refuseOnlyWriter(member: Changer, context: MysqlContext): Promise<void> {
  if (await isOnlyWriter(member, context))
    throw new Reverted(`${member.member} is the only writable member now, so it was left as it is.`);
}

export interface Promoting {
  /** A later step calls `finishPromotion`, so that traffic need not wait for it. Older plans have no such step. */
  finishedLater?: boolean;
}

/** Takes from a new primary what it had as a replica: its persisted fence and its channel. */
export async function finishPromotion(primary: Changer, context: MysqlContext): Promise<void> {
  if (!(await readWriteMode(primary)).writable)
    throw new Error(
      `${primary.member} is no longer writable, so it keeps its channel. If it has restarted, run dbabot rescue.`,
    );
  await unpersistWriteMode(primary);
  await removeChannels(primary, context);
}
