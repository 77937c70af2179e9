/** The part of `grant-access` that is the same for every engine. */

import { isDeepStrictEqual } from 'node:util';
import { formatDuration, formatTime } from '../../../adapters/units.js';
import type { Action } from '../action.js';
import { anyFailed, must, probed } from '../checks.js';
import type { Cluster } from '../cluster.js';
import { defineRunbook, type Survey } from '../define.js';
import type { ClusterReaders, Engine } from '../engine.js';
import { didYouMean } from '../nearest.js';
import { param, type ValuesOf } from '../parameters.js';
import type { Check } from '../plan.js';
import type { Runbook } from '../runbook.js';
import { harmless } from '../steps.js';
import { type Lines, list } from '../words.js';
import { type Grant, LONGEST_ACCESS, nameOfPrincipal, type Principal, parsePrincipal } from './grant.js';

export interface Grantee {
  account: Principal;
  /** It has the role already. */
  holds: boolean;
  members: string[];
  /** What the role allows, and how it is used and ended. */
  effects: Lines;
}

export interface Accounts<Connections> {
  /** For a role that is written without an @. */
  defaultPlace: string;
  survey(
    asked: { account: ReturnType<typeof parsePrincipal>; role: Principal; without: string[] },
    readers: Connections,
  ): Promise<{ checks: Check[]; grantee?: Grantee }>;
  grant: Action<Grant>;
  revoke: Action<Grant>;
}

const DEFAULT_MS = 3_600_000;

const params = {
  account: param.custom(
    {
      kind: 'name',
      description: 'An account that exists: user, user@host on MySQL, or user@database on MongoDB.',
      destructive: true,
    },
    'an account',
    (text) => text || undefined,
  ),
  role: param.string("One of the roles under access in the cluster's config."),
  for: param
    .duration("How long it has the role. Default: 1h, or the role's longest.", { min: '1s', max: LONGEST_ACCESS })
    .optional(),
  without: param.members('Dead members to leave out, separated by commas.'),
};

type Params = ValuesOf<typeof params>;

function checkOffered({ role, for: ms = 0 }: Params, { access, name }: Cluster): Check[] {
  const roles = Object.keys(access);
  if (!roles.includes(role))
    return [
      must('The role may be given', undefined, false, {
        problem: 'The role is not among those that may be given',
        expected: roles.length > 0 ? `one of ${list(roles)}` : 'a role that the config lists',
        seen: role,
        remedy: `${roles.length > 0 ? 'Correct role=, or add' : 'Add'} it under clusters.${name}.access.${didYouMean(role, roles)}`,
      }),
    ];
  const longest = access[role] as number;
  return [
    must('The role may be given for so long', undefined, ms <= longest, {
      problem: 'That is too long for this role',
      expected: `at most ${formatDuration(longest)}`,
      seen: formatDuration(ms),
      remedy: 'Ask for less with for=.',
    }),
  ];
}

/** Two runs for one role would take it from each other. */
const checkNotLent = (grant: Grant, cluster: Cluster): Promise<Check[]> =>
  probed('It is not lent already', cluster.name, async () => {
    const open = (await cluster.readLeases?.())?.find(
      ({ args, stranded }) => !stranded && isDeepStrictEqual(args, grant),
    );
    return [
      must('It is not lent already', undefined, !open, {
        problem: 'The role is lent to this account already',
        expected: 'no other run for this account and role',
        seen: open ? `run ${open.run}, until ${formatTime(open.until)}` : '',
        remedy: 'For more time, press Revoke on that run, and ask again.',
      }),
    ];
  });

export function defineGrantAccess<Connections extends ClusterReaders>(
  engine: Engine<Connections>,
  { defaultPlace, survey, grant, revoke }: Accounts<Connections>,
): Runbook {
  type Found = Grantee & { args: Grant; ms: number; who: string };
  return defineRunbook({
    name: 'grant-access',
    engine,
    // The wait can last for days, and a revoke must not queue behind a rebuild.
    lockless: true,
    summary: 'Give an account a role for a time, and take it back.',
    example: 'account=alice role=reader for=1h',
    params,

    async survey(given, readers): Promise<Survey<Found>> {
      const [{ cluster }, { name, at = defaultPlace }] = [readers, parsePrincipal(given.role)];
      const [checks, role] = [checkOffered(given, cluster), { name, at }];
      if (anyFailed(checks)) return { checks };
      const { grantee, ...own } = await survey(
        { account: parsePrincipal(given.account), role, without: given.without },
        readers,
      );
      checks.push(...own.checks);
      if (!grantee) return { checks };
      const [args, who] = [{ account: grantee.account, role }, nameOfPrincipal(grantee.account)];
      const ms = given.for ?? Math.min(DEFAULT_MS, cluster.access[given.role] as number);
      return {
        checks: [...checks, ...(await checkNotLent(args, cluster))],
        facts: { [`${who} has ${given.role}`]: grantee.holds ? 'yes' : 'no' },
        chosen: { account: who, for: ms },
        found: { ...grantee, args, ms, who },
        unchanged: grantee.holds && `${who} has ${given.role} already, and keeps it.`,
      };
    },
    title: ({ account, role }, { name }, found) =>
      `Give ${found?.who ?? account} the role ${role} in ${name}${found ? ` for ${formatDuration(found.ms)}` : ''}`,

    describe: ({ who, ms, effects }, { role }, { name }) => ({
      effects: [`${who} has ${role} on every member for ${formatDuration(ms)}, from the approval on.`, effects],
      confirm: `${who} can do all that ${role} allows in ${name}, for ${formatDuration(ms)}.`,
      risk: 'What the account does with the role stays. Other runs go on meanwhile.',
      reversal: 'Revoke takes the role back at once.',
    }),

    steps: ({ args, who, ms, members }, { role }) =>
      harmless(grant.call(`Give ${who} the role ${role}`, members, args), { lease: { ms, endedBy: 'Revoke' } }),
    cleanUps: ({ args, who, members }, { role }) =>
      harmless(revoke.call(`Take ${role} back from ${who}, and end its sessions`, members, args)),
    actions: [grant, revoke],
  });
}
