/** The part of a rescue that ends a hold. */

import { messageOf } from '../../../adapters/errors.js';
import type { Readers } from '../../../adapters/mysql/connection.js';
import { must } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';
import { namesOf } from '../../kit/words.js';
import { routeWrites } from '../lib/proxysql/actions.js';
import { ANSWERS } from '../lib/proxysql/checks.js';
import { readViews } from '../lib/proxysql/views.js';
import type { Move } from './move.js';

/** Gives the proxies that are not known to send writes to a member. */
export async function findAstray(readers: Readers, without: string[]): Promise<(primary: string) => string[]> {
  const { views, unreadable } = await readViews(readers);
  return (primary) =>
    namesOf([...views.filter(({ routes }) => !routes.isSettledOn(primary)), ...unreadable]).filter(
      (name) => !without.includes(name),
    );
}

export const proxyMoves = (proxies: string[], member: string): Move[] =>
  proxies.map((proxy) => ({
    title: `Route writes to ${member} on ${proxy}`,
    make: (context) => routeWrites({ member, proxies: [proxy] }, context),
  }));

/** Nothing fences a Galera node, and a proxy that cannot be read may be writing to another. */
export async function checkPeers(
  readers: Readers,
  writer: string,
  { primary = writer, without }: { primary?: string; without: string[] },
): Promise<Check[]> {
  const silent = (await readViews(readers)).unreadable.filter(({ name }) => !without.includes(name));
  return [
    ...silent.map(({ name, error }) =>
      must(ANSWERS, name, false, {
        problem: 'The proxy cannot be read',
        expected: 'an answer',
        seen: messageOf(error),
        remedy: `Bring it back. If it takes no traffic, leave it out with --without ${name}.`,
      }),
    ),
    must('It is the writer', primary, primary === writer, {
      problem: 'It is not the writer',
      expected: writer,
      seen: primary,
      remedy: 'Rescue without --primary, and then use switchover.',
    }),
  ].filter(({ status }) => status === 'fail');
}
