import type { LiveSession } from '../../adapters/live-session.js';
import { readOperations } from '../../adapters/mongodb/operations.js';
import { readProcesslist } from '../../adapters/mysql/processlist.js';
import { count } from '../../adapters/units.js';
import { defineLookup } from '../kit/define.js';
import { param } from '../kit/parameters.js';
import type { Item } from '../kit/runbook.js';
import { type Filter, filterParams, passes } from '../kit/sessions/filter.js';
import { asTrees, type Branch } from '../kit/sessions/tree.js';
import { describeActivity, describeOwner, killStep } from '../kit/sessions/words.js';
import { linesIn } from '../kit/words.js';
import { askMembers, memberParam } from './each-member.js';

export const sessions = defineLookup({
  name: 'sessions',
  onGalera: true,
  summary: 'What runs, and who blocks whom, with a Kill button on each.',
  example: 'user=app older=10s',
  params: {
    member: memberParam,
    ...filterParams,
    limit: param.integer('How many to list of each member.', { min: 1, max: 500 }).default('15'),
  },
  async look({ member: only, limit, ...filter }, cluster) {
    const { answers, notes } = await askMembers(cluster, only, { mysql: readProcesslist, mongodb: readOperations });
    const lists = answers.map(({ member, answer }) => listMember(member, answer, filter, limit));
    return {
      title: `Sessions of ${cluster.name}`,
      items: lists.sort((a, b) => b.waiting - a.waiting).flatMap(({ items }) => items),
      notes: [...notes, ...lists.map(({ note }) => note)],
    };
  },
});

/** Unless a filter asks for them, connections that are merely open are only counted. */
function isWanted(session: LiveSession, filter: Filter): boolean {
  const { owner, running, transaction, tables, wait } = session;
  if (!passes(session, filter)) return false;
  if (owner === 'replication' || owner === 'server') return wait !== undefined;
  return running || transaction !== undefined || tables.length > 0 || (filter.user ?? filter.db) !== undefined;
}

function listMember(
  member: string,
  all: LiveSession[],
  filter: Filter,
  limit: number,
): { items: Item[]; note: string; waiting: number } {
  // Whoever blocks a wanted session is shown, whatever the filter says.
  const branches = asTrees(all).filter(({ session, blocked }) =>
    [session, ...blocked].some((it) => isWanted(it, filter)),
  );
  const rank = ({ blocked, depth }: Branch): number => (blocked.length > 0 ? 0 : depth === 0 ? 1 : 2);
  const [waiting, leaves] = [all.filter(({ wait }) => wait).length, branches.filter((branch) => rank(branch) === 2)];
  // A few of those that wait show what the application is trying to do.
  const samples = leaves.slice(0, Math.floor(limit / 3));
  const weight = (branch: Branch): number => (samples.includes(branch) ? 0.5 : rank(branch));
  const shown = new Set(branches.toSorted((a, b) => weight(a) - weight(b)).slice(0, limit));
  const clients = all.filter(({ owner }) => owner === 'client');
  const running = clients.filter((session) => session.running).length;
  const unlisted = branches.length - shown.size;
  return {
    waiting,
    items: branches.filter((branch) => shown.has(branch)).map((branch) => itemOf(member, branch)),
    note: `${member}: ${count(clients.length, 'session')} of clients, ${running} running, ${waiting} waiting.${unlisted > 0 ? ` ${unlisted} more would be listed with a higher limit=.` : ''}`,
  };
}

function itemOf(member: string, { session, depth, blocked }: Branch): Item {
  const { work: _, wait, ...shown } = session;
  const { id, statement, running } = shown;
  return {
    key: id,
    heading: member,
    depth,
    text: linesIn([
      blocked.length > 0 && `🔒 blocks ${blocked.length}`,
      describeOwner(session),
      describeActivity(session),
    ]).join(' · '),
    statement: statement && (running ? statement : `last: ${statement}`),
    next: killStep(member, session, blocked.length > 0),
    data: {
      member,
      depth,
      blocks: blocked.length,
      ...shown,
      wait: wait && { ...wait, blockers: wait.blockers.slice(0, 20) },
    },
  };
}
