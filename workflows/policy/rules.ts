/** What a cluster's policy demands of a run. The bot applies it to a request, and the worker again at every gate. */

import type { AuditStore } from '../../adapters/audit/store.js';
import type { Check } from '../../runbooks/kit/plan.js';
import type { Registry } from '../../runbooks/registry.js';
import type { ClusterInfo } from '../../runbooks/resolve.js';
import { clustersOf, type RunRequest } from '../contract/request.js';
import { checkFreeze, readFreezes } from './freezes.js';
import { describeMoment } from './moment.js';
import { isOpen, nextOpening, type WeeklyTime, type Window } from './weekly.js';

export type Role = 'viewer' | 'operator' | 'approver' | 'breakGlass';

/** A run that the config asks for, again and again. */
export interface Routine {
  runbook: string;
  time: WeeklyTime;
  channel?: string;
}

export interface Watch {
  channel: string;
  everyMs: number;
  /** Slack user and user-group IDs. */
  mention: string[];
}

export interface Policy {
  /** Slack user IDs and, except for `breakGlass`, user-group IDs. */
  roles: Record<Role, string[]>;
  approvalTimeoutMs: number;
  approvals: number;
  /** Where runs may be asked for. Empty means anywhere. */
  channels: string[];
  requireReason: boolean;
  /** When runs may start. Empty means at any time. */
  windows: Window[];
}

export interface ClusterPolicy extends ClusterInfo, Policy {
  routines: Routine[];
  watch?: Watch;
  slashCommand: string;
  /** By runbook, the whole policy where the config has made an exception. */
  perRunbook?: Record<string, Policy>;
}

export const policyFor = (cluster: ClusterPolicy, runbook = ''): ClusterPolicy =>
  cluster.perRunbook && Object.hasOwn(cluster.perRunbook, runbook)
    ? { ...cluster, ...cluster.perRunbook[runbook] }
    : cluster;

/** Who hears of what must not go unnoticed: the first of these lists that names anyone. */
export function onCallFor({ watch, roles }: ClusterPolicy): string[] {
  return [watch?.mention ?? [], roles.approver, roles.operator].find((ids) => ids.length > 0) ?? [];
}

export interface Quorum {
  approvals: number;
  /** Whether the requester's own decision counts. */
  alone: boolean;
}

/** Someone may not do what they asked. The message is for them, and goes into the audit trail. */
export class Denied extends Error {
  constructor(
    message: string,
    readonly subject: { cluster?: string; run?: string; runbook?: string } = {},
    /** Where it would be allowed. */
    readonly channels: string[] = [],
  ) {
    super(message);
  }
}

/** One policy for a run on a cluster, and several for a fleet's. */
export function policiesOf(
  request: Pick<RunRequest, 'cluster' | 'fleet'> & { runbook?: string },
  all: ClusterPolicy[],
): ClusterPolicy[] {
  return clustersOf(request).map((cluster) => {
    const policy = all.find(({ name }) => name === cluster);
    if (!policy) throw new Denied(`${cluster} is not in dbabot's config.`, { cluster });
    return policyFor(policy, request.runbook);
  });
}

/** A fleet needs what its strictest cluster needs. */
export function quorumOf({ breakGlass, requester, routine, runbook }: RunRequest, policies: ClusterPolicy[]): Quorum {
  if (routine) {
    const other = policies.find(({ routines }) => !routines.some((each) => each.runbook === runbook));
    if (other)
      throw new Denied(`dbabot's config has no schedule for ${runbook} on ${other.name}.`, { cluster: other.name });
    return { approvals: 0, alone: false };
  }
  const approvals = Math.max(...policies.map((policy) => policy.approvals));
  if (!breakGlass) return { approvals, alone: approvals === 0 };
  const closed = policies.find(({ roles }) => !roles.breakGlass.includes(requester.id));
  if (closed) {
    const remedy = "Those who may are named in roles.breakGlass in dbabot's config.";
    throw new Denied(`${requester.name} may not break glass on ${closed.name}. ${remedy}`, { cluster: closed.name });
  }
  return { approvals: 1, alone: true };
}

export const timeToDecide = (policies: ClusterPolicy[]): number =>
  Math.min(...policies.map(({ approvalTimeoutMs }) => approvalTimeoutMs));

/** An approval given beforehand begins its life at the start time. */
export function approvalExpiry({ start, fleet }: RunRequest, policies: ClusterPolicy[], now: number): string {
  const from = Math.max(now, start ? Date.parse(start.at) : 0);
  return new Date(from + (fleet?.withinMs ?? timeToDecide(policies))).toISOString();
}

/** The freezes and maintenance windows that keep a run from going ahead, now or at its start time. */
export async function checkTiming(
  audit: AuditStore,
  { runbooks }: Registry,
  request: RunRequest,
  policies: ClusterPolicy[],
): Promise<Check[]> {
  const { urgent, readsOnly } = runbooks.find(({ name }) => name === request.runbook) ?? {};
  if (request.breakGlass || readsOnly) return [];
  const time = Math.max(Date.now(), request.start ? Date.parse(request.start.at) : 0);
  const freezes = await readFreezes(audit, clustersOf(request));
  return policies.flatMap((policy) => [
    ...checkFreeze(freezes.get(policy.name), time, policy.slashCommand),
    ...(urgent ? [] : checkWindows(policy, time)),
  ]);
}

function checkWindows({ name, windows }: ClusterPolicy, time: number): Check[] {
  if (isOpen(windows, time)) return [];
  const zone = windows[0]?.zone ?? 'UTC';
  const moment = (at: number): string => describeMoment({ at: new Date(at - (at % 1000)).toISOString(), zone });
  const expected = windows.map(({ text }) => text).join('; ');
  return [
    {
      title: 'In a maintenance window',
      problem: `${name} is outside its maintenance windows`,
      detail: `They are ${expected}, and it is ${moment(time)}.`,
      status: 'fail',
      expected,
      seen: `${name} is outside its maintenance windows on ${moment(time)}`,
      remedy: `The next opens on ${moment(nextOpening([windows], time) ?? time)}. Ask with at=window to start then.`,
    },
  ];
}
