/** The part of `kill` that is the same for every engine. */

import type { LiveSession } from '../../../adapters/live-session.js';
import { count } from '../../../adapters/units.js';
import type { Action } from '../action.js';
import { attach } from '../attachments.js';
import { anyFailed, must, probed } from '../checks.js';
import { type Description, defineRunbook, type Survey } from '../define.js';
import type { ClusterReaders, Engine } from '../engine.js';
import { param, type ValuesOf } from '../parameters.js';
import type { Attachment, Check } from '../plan.js';
import type { Runbook } from '../runbook.js';
import { harmless } from '../steps.js';
import { some } from '../words.js';
import { filterParams, passes } from './filter.js';
import { type KillArgs, rowsIn } from './kill-listed.js';
import { toTargetTable } from './targets.js';
import { asTrees } from './tree.js';
import { describeOwner, describeSession } from './words.js';

interface Killer<Connections extends ClusterReaders> {
  findPrimaries(cluster: Connections['cluster']): Promise<string[]>;
  read(member: string, readers: Connections): Promise<LiveSession[]>;
  kill: Action<KillArgs>;
}

const params = {
  id: param
    .custom(
      { kind: 'name', description: 'The sessions, as sessions lists them, separated by commas.' },
      'IDs such as 41,42',
      (text) =>
        /^[\da-f][\da-f\s,-]*$/i.test(text)
          ? [
              ...new Set(
                text
                  .toLowerCase()
                  .split(/[\s,]+/)
                  .filter(Boolean),
              ),
            ].sort()
          : undefined,
    )
    .optional(),
  ...filterParams,
  member: param.member('Where they are. Default: the primary.', { destructive: true }).optional(),
  what: param
    .choice('Only the running statement, or the connection and its transaction.', ['query', 'connection'])
    .default('connection'),
};

type Request = ValuesOf<typeof params>;

interface Killing {
  member: string;
  sessions: LiveSession[];
  /** How many others wait for them. */
  blocked: number;
  list: Attachment;
}

const SHOWN = 10;

export const defineKill = <Connections extends ClusterReaders>(
  engine: Engine<Connections>,
  killer: Killer<Connections>,
): Runbook =>
  defineRunbook({
    name: 'kill',
    engine,
    onGalera: true,
    urgent: true,
    lockless: true,
    summary: 'End sessions or their statements, and watch them roll back.',
    example: 'user=reports older=5min',
    params,
    refine: ({ id, user, db, older }, refuse) =>
      (id ?? user ?? db ?? older) === undefined ? refuse('id', 'one, or else user=, db= or older=') : undefined,
    survey: (request, readers) => survey(request, engine, killer, readers),
    title: ({ what }, { name }, found) =>
      found?.sessions.length
        ? `Kill ${count(found.sessions.length, what === 'query' ? 'statement' : 'session')} on ${found.member} in ${name}`
        : `Kill sessions in ${name}`,
    describe,
    steps: ({ member, list }, { what }) =>
      harmless(
        killer.kill.call('Kill those that are still at the same work, and watch them end', [member], {
          member,
          what,
          list: list.digest,
        }),
        {
          stands: true,
          cancelLeaves: 'What was killed stays so, and goes on rolling back.',
        },
      ),
    actions: [killer.kill],
  });

async function survey<Connections extends ClusterReaders>(
  request: Request,
  engine: Engine<Connections>,
  killer: Killer<Connections>,
  readers: Connections,
): Promise<Survey<Killing>> {
  const [member, another] = request.member ? [request.member] : await killer.findPrimaries(readers.cluster);
  if (!member || another) {
    const finding = {
      expected: 'one primary',
      seen: member ? 'several' : 'none',
      remedy: 'Name the member with member=.',
    };
    return {
      checks: [
        must('It is clear which member is meant', undefined, false, {
          problem: 'It is not clear which member is meant',
          ...finding,
        }),
      ],
    };
  }
  let all: LiveSession[] = [];
  const checks = await probed('Its sessions can be read', member, async () => {
    all = await killer.read(member, readers);
    return judge(member, all, request);
  });
  if (anyFailed(checks)) return { checks };
  const branches = asTrees(all).filter(({ session }) => isMeant(session, request));
  const sessions = branches.map(({ session }) => session);
  const blocked = new Set(branches.flatMap((branch) => branch.blocked).filter((other) => !isMeant(other, request)))
    .size;
  const absent = request.id?.filter((id) => !all.some((session) => session.id === id)) ?? [];
  return {
    checks,
    found: { member, sessions, blocked, list: attach('sessions.csv', 'The sessions', toTargetTable(sessions)) },
    unchanged:
      sessions.length === 0 &&
      (absent.length > 0 ? `${member} has no session ${some(absent)}.` : `No session on ${member} matches.`),
    // Sessions come and go, which the step allows for.
    recheck: await engine.retryCheck(readers, (name) => name === member),
  };
}

const isMeant = (session: LiveSession, { id, what, ...filter }: Request): boolean =>
  session.owner === 'client' &&
  (id?.includes(session.id) ?? true) &&
  passes(session, filter) &&
  (session.running || what === 'connection');

function judge(member: string, all: LiveSession[], request: Request): Check[] {
  const named = all.filter(({ id }) => request.id?.includes(id));
  const kept = named.filter(({ owner }) => owner !== 'client');
  const idle = named.filter(({ running }) => !running && request.what === 'query');
  const unmarked = all.filter(
    (session) => isMeant(session, request) && !(session.work.statement ?? session.work.transaction),
  );
  return [
    must('They are sessions of clients', member, kept.length === 0, {
      problem: 'Some of these sessions are not clients',
      expected: 'none of replication, the server or dbabot',
      seen: some(kept.map((session) => `${session.id} belongs to ${describeOwner(session)}`)),
      remedy: "Those are never killed. To stop a run of dbabot's, cancel it.",
    }),
    must('They run a statement', member, idle.length === 0, {
      problem: 'Some of these sessions run no statement',
      expected: 'one to kill, for what=query',
      seen: some(idle.map(({ id }) => `${id} is idle`)),
      remedy: 'Only what=connection frees the locks of an idle session.',
    }),
    must('It can be told if they move on to other work', member, unmarked.length === 0, {
      problem: 'A session could move on to other work unnoticed',
      expected: 'statements that performance_schema numbers',
      seen: `it does not for ${some(unmarked.map(({ id }) => id))}`,
      remedy: 'Enable its consumer events_statements_current, as it is by default.',
    }),
  ];
}

function describe({ member, sessions, blocked, list }: Killing, { what }: Request): Description {
  const rows = rowsIn(sessions);
  const rollback =
    rows > 0
      ? `${what === 'query' ? 'Up to ' : ''}${count(rows, 'changed row')} will roll back.`
      : sessions.some(({ transaction }) => transaction && transaction.rowsChanged === undefined)
        ? 'What their transactions have changed will roll back.'
        : 'No change has to roll back so far.';
  const ends =
    what === 'query'
      ? `${count(sessions.length, 'statement')} on ${member} will fail.`
      : `${count(sessions.length, 'session')} on ${member} will be cut off.`;
  return {
    effects: [
      sessions
        .slice(0, SHOWN)
        .map((session) => `${describeSession(session)}${session.statement ? `: ${session.statement}` : ''}`),
      sessions.length > SHOWN && `And ${sessions.length - SHOWN} more, as in the list.`,
      `${rollback}${blocked > 0 ? ` They block ${count(blocked, 'other session')}.` : ''}`,
      'One that has moved on to other work by then is spared.',
    ],
    confirm: `${ends} ${rollback}`,
    risk:
      what === 'query'
        ? 'Their applications get an error. A transaction stays open, and keeps its locks.'
        : 'Their applications get an error. A rollback keeps its locks until it ends, and can take longer than the work did.',
    reversal: 'None.',
    attachments: [list],
  };
}
