/** The sessions that would keep their connection to the writer through a hold. */

import { setTimeout as sleep } from 'node:timers/promises';
import type { Readers } from '../../../../adapters/mysql/connection.js';
import { readTransactionAgesByPort } from '../../../../adapters/mysql/transactions.js';
import { Admin } from '../../../../adapters/proxysql/admin.js';
import {
  AUTO_INCREMENT_DELAY,
  HOLD_LIMIT,
  type ProxySession,
  readProxySessions,
} from '../../../../adapters/proxysql/stats.js';
import { count, formatDuration } from '../../../../adapters/units.js';
import { must, probed, should } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import { list, namesOf, some } from '../../../kit/words.js';
import type { HoldArgs } from './hold-args.js';
import { drainLimitMs } from './hold-args.js';
import { proxysqlOf } from './routes.js';
import { describeView, readViews, type View } from './views.js';

/** A short transaction has a connection too, but not the same one at every look. */
const LOOKS = 4;
const LOOK_MS = 100;

export function describeStraggler(
  proxy: string,
  { id, user, host, running, ms, pins }: ProxySession,
  otherwise: string,
): string {
  const why = pins.length > 0 ? list(pins) : running ? `a statement of ${formatDuration(ms)}` : otherwise;
  return `session ${id} on ${proxy} (${user}@${host}) by ${why}`;
}

async function readLasting(admin: Admin, hostgroup: number): Promise<ProxySession[]> {
  let lasting = await readProxySessions(admin, hostgroup);
  for (let look = 1; look < LOOKS && lasting.length > 0; look++) {
    await sleep(LOOK_MS);
    const earlier = new Set(lasting.map(({ id, localPort }) => `${id} ${localPort}`));
    lasting = (await readProxySessions(admin, hostgroup)).filter(({ id, localPort }) =>
      earlier.has(`${id} ${localPort}`),
    );
  }
  return lasting;
}

async function findPinned({ name, settings }: View, primary: string, readers: Readers): Promise<string[]> {
  const proxysql = proxysqlOf(readers.cluster);
  const lasting = await Admin.use(proxysql, name, (admin) => readLasting(admin, proxysql.writers));
  if (lasting.length === 0) return [];
  const ages = await readTransactionAgesByPort(await readers.of(primary));
  const unseen = `${settings.autoIncrementDelay > 0 ? 'an AUTO_INCREMENT insert, or ' : ''}an open transaction`;
  return lasting.flatMap((session) => {
    const [seconds, { pins, running, ms }] = [ages.get(session.localPort), session];
    const isPassing = pins.length === 0 && (seconds === 0 || (running && ms < LOOKS * LOOK_MS && !seconds));
    const why = seconds ? `a transaction that has been open for ${formatDuration(seconds * 1000)}` : unseen;
    return isPassing ? [] : describeStraggler(name, session, why);
  });
}

/** Whether a hold will be free of errors. */
export async function foresee(
  { proxies = [], maxPauseMs, stragglers }: HoldArgs,
  primary: string,
  readers: Readers,
): Promise<{ checks: Check[]; effects: string[] }> {
  const views = (await readViews(readers)).views.filter(({ name }) => proxies.includes(name));
  if (views.length === 0) return { checks: [], effects: [] };
  const [pinned, limit] = [[] as string[], formatDuration(drainLimitMs(maxPauseMs))];
  const ofEach = await Promise.all(
    views.map((view) =>
      probed('Its sessions can be read', view.name, async () => {
        pinned.push(...(await findPinned(view, primary, readers)));
        return [
          must('The proxy holds a query for as long as max-pause', view.name, maxPauseMs <= view.settings.holdLimitMs, {
            problem: 'The proxy gives a held query up before max-pause',
            expected: `at most its ${HOLD_LIMIT}, ${formatDuration(view.settings.holdLimitMs)}`,
            seen: `max-pause=${formatDuration(maxPauseMs)}`,
            remedy: 'Ask for less, or raise that variable first.',
          }),
        ];
      }),
    ),
  );
  const then =
    stragglers === 'fail' ? 'is cut off, and gets an error' : `ends the run, with writes released onto ${primary}`;
  const unpinned = should(`No session is pinned to ${primary}`, undefined, pinned.length === 0, {
    problem: `Sessions are pinned to ${primary}`,
    expected: 'sessions that give their connection back',
    seen: `pinned: ${some(pinned.sort())}`,
    remedy:
      stragglers === 'fail' ? 'Their applications have to reconnect.' : 'End them first, or ask with stragglers=fail.',
  });
  const delaying = views.filter(({ settings }) => settings.autoIncrementDelay > 0);
  return {
    checks: [...ofEach.flat(), unpinned],
    effects: [
      ...views.map((view) => `${view.name}: ${describeView(view)}.`),
      pinned.length > 0
        ? `This is not expected to go through free of errors: ${count(pinned.length, 'session')} will not let go of ${primary}.`
        : `No write is expected to fail, since no session is pinned to ${primary} now.`,
      `The proxies hold new writes. A session that keeps its connection for ${limit} ${then}.`,
      delaying.length > 0
        ? `${AUTO_INCREMENT_DELAY} is above 0 on ${list(namesOf(delaying))}, so a client that keeps inserting into AUTO_INCREMENT columns stays pinned. With 0 it would not, but LAST_INSERT_ID() in an expression could be another client's. dbabot never changes it.`
        : `${AUTO_INCREMENT_DELAY} is 0, so AUTO_INCREMENT inserts pin nobody, and LAST_INSERT_ID() in an expression can be another client's.`,
    ],
  };
}
