/** Whether a replica is behind, and why. */

import type { LiveSession } from '../../../adapters/live-session.js';
import type { Reader, Readers } from '../../../adapters/mysql/connection.js';
import { type Applying, hasRowKey, readApplying, readReceiverAge } from '../../../adapters/mysql/replica-progress.js';
import { readClock } from '../../../adapters/mysql/settings.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { readReceived } from '../../../adapters/mysql/transactions.js';
import { count, formatDuration, formatSeconds } from '../../../adapters/units.js';
import { asTrees } from '../../kit/sessions/tree.js';
import { killStep } from '../../kit/sessions/words.js';
import { pollUntil } from '../../kit/wait.js';
import { isRunning } from '../../mysql/lib/set/checks.js';
import type { Trouble } from '../types.js';
import { describeBlocker } from './blocked.js';
import { showSessions } from './trouble.js';

type Cause = Pick<Trouble, 'seen' | 'remedy' | 'next'>;

/** What is still on its way after this long is not merely in flight. */
const IN_FLIGHT_MS = 1000;
/** A transaction that has taken this long explains a lag by itself. */
const LONG_SECONDS = 1;

export async function judgeLag(
  replica: Snapshot,
  primary: Snapshot,
  sessions: LiveSession[],
  readers: Readers,
): Promise<Trouble[]> {
  const [{ name, channels }, { maxLagMs }] = [replica, readers.cluster];
  const [channel] = channels;
  if (!channel || !isRunning(channel)) return [];
  const trouble = (behind: string, cause: Cause): Trouble[] => [
    {
      ...{ kind: 'lag', member: name, status: 'fail', title: 'Replication lag' },
      headline: `${name} is ${behind} behind ${primary.name}${channel.delaySeconds ? ', beyond its delay' : ''}`,
      expected: `at most ${formatDuration(maxLagMs)}`,
      ...cause,
    },
  ];
  const [reader, seconds] = [await readers.of(name), (channel.lagSeconds ?? 0) - channel.delaySeconds];
  const receiving = await whyNotReceived(reader, primary, readers);
  // An applier that has caught up with its receiver reports no lag, however far behind that is.
  if (receiving && receiving.seconds >= seconds / 2)
    return trouble(`up to ${formatSeconds(receiving.seconds)}`, receiving.cause);
  return seconds * 1000 > maxLagMs
    ? trouble(formatSeconds(seconds), await whyNotApplied(reader, sessions, primary.name))
    : [];
}

async function whyNotReceived(
  reader: Reader,
  primary: Snapshot,
  readers: Readers,
): Promise<{ seconds: number; cause: Cause } | undefined> {
  const lacking = async (): Promise<number> => primary.executed.minus(await readReceived(reader)).size;
  if ((await lacking()) === 0) return undefined;
  const seconds = (await readReceiverAge(reader, await readClock(await readers.of(primary.name)))) ?? 0;
  if (
    seconds * 1000 <= readers.cluster.maxLagMs ||
    (await pollUntil(async () => (await lacking()) === 0, IN_FLIGHT_MS))
  )
    return undefined;
  const seen = `Its IO thread is slow: ${count(await lacking(), 'transaction')} of ${primary.name} did not arrive yet`;
  return {
    seconds,
    cause: { seen, remedy: `Look at the network between them, and at the disk of ${reader.member}.`, next: [] },
  };
}

async function whyNotApplied(reader: Reader, sessions: LiveSession[], primary: string): Promise<Cause> {
  const { member } = reader;
  const applying = await readApplying(reader);
  const root = asTrees(sessions).find(
    ({ session, blocked }) => session.owner !== 'replication' && blocked.some(({ owner }) => owner === 'replication'),
  );
  if (root) {
    const next = [killStep(member, root.session, true) ?? [], showSessions(member)].flat();
    return { seen: `Its SQL thread is blocked by ${describeBlocker(root)}`, next };
  }
  const workers = applying.flatMap((each) =>
    sessions.filter(({ id }) => id === each.session).map((session) => ({ ...each, session })),
  );
  for (const { session } of workers.filter((each) =>
    /row changes \((update|delete)|hash/i.test(each.session.state ?? ''),
  ))
    for (const table of session.tables)
      if (!(await hasRowKey(reader, table)))
        return {
          seen: `It changes rows of ${table}, which has no key, so it has to search for them`,
          remedy: 'It will catch up. Give the table a primary key.',
          next: [],
        };
  const [longest] = workers;
  if (longest && longest.seconds >= LONG_SECONDS) return describeLarge(longest, longest.session);
  return {
    seen: `It applies many small transactions, more slowly than ${primary} made them`,
    next: [{ label: `Statements of ${primary}`, runbook: 'queries', params: { member: primary } }],
  };
}

function describeLarge(
  { gtid, seconds }: Omit<Applying, 'session'>,
  { transaction, tables, statement }: LiveSession,
): Cause {
  const rows = transaction?.rowsChanged;
  const work = rows ? `, with ${count(rows, 'row')} of ${tables.join(', ')} so far` : statement ? `: ${statement}` : '';
  return {
    seen: `It has been applying one large transaction, ${gtid}, for ${formatSeconds(seconds)}${work}`,
    remedy: 'Let it finish. If it is stopped, it rolls back and begins again.',
    next: [],
  };
}
