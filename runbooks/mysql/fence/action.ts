import { setTimeout as sleep } from 'node:timers/promises';
import { Connection } from '../../../adapters/mysql/connection.js';
import { readWriters } from '../../../adapters/mysql/lock-holders.js';
import { readSemiSync, setSemiSync } from '../../../adapters/mysql/semi-sync.js';
import { kill } from '../../../adapters/mysql/sessions.js';
import { ensureFenced, readWriteMode } from '../../../adapters/mysql/write-mode.js';
import { count } from '../../../adapters/units.js';
import { refuseOnlyWriter } from '../lib/actions/roles.js';
import { mysqlAction } from '../lib/engine.js';

/** How long a write that is under way gets to end by itself. */
const GRACE_MS = 1000;

export const fenceMember = mysqlAction('fence', async (args: { member: string; hasRival: boolean }, context) => {
  const [member] = await context.lock(args.member);
  if (args.hasRival) await refuseOnlyWriter(member, context);
  const ended = new Set<number>();
  const second = await Connection.open(context.cluster, args.member, { log: context.log });
  try {
    // While it waits, new writes queue behind it.
    const fenced = ensureFenced(member).then(() => true);
    fenced.catch(() => undefined);
    while (!(await Promise.race([fenced, sleep(GRACE_MS, false)]))) {
      await context.confirmCurrent();
      await clearTheWay(second, ended);
    }
  } finally {
    second.close();
  }
  const killed =
    ended.size > 0 ? [{ label: 'Ended', text: `${count(ended.size, 'session')} that held the fence up` }] : [];
  const { executed } = await readWriteMode(member);
  return {
    summary: `${args.member} is read-only.`,
    figures: [
      { label: args.member, text: `read-only, also after a restart, at ${executed.toString() || 'no transaction'}` },
      ...killed,
    ],
  };
});

/** A commit that waits for semi-sync outlives its session's end. Released only then, it is acknowledged to nobody. */
async function clearTheWay(member: Connection, ended: Set<number>): Promise<void> {
  const writers = await readWriters(member);
  const outlived = writers.some(({ id }) => ended.has(id));
  for (const { id } of writers.filter((writer) => !ended.has(writer.id))) {
    await kill(member, 'CONNECTION', id);
    ended.add(id);
  }
  if (outlived && (await readSemiSync(member)).source) await setSemiSync(member, { source: false });
}
