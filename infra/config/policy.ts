/** The keys that say who may do what, and when. Each can be given in general, and again for a cluster. */
import { z } from 'zod';
import type { ClusterPolicy } from '../../bot/policy/rules.js';
import { parseWindow } from '../../bot/policy/weekly.js';
import { durationSchema, parsed } from '../../runbooks/parameters.js';
import { flag, listOf, matching, section, wholeNumber } from './values.js';

const MOST_APPROVALS = 5;

const user = matching('a Slack user ID (U…), not a name or a group', /^[UW][A-Z0-9_]+$/);
const people = listOf(
  'Slack IDs',
  matching('a Slack user ID (U…) or user-group ID (S…), not a name', /^[UWS][A-Z0-9_]+$/),
);

export const channel = matching('a channel ID (C…), not a name', /^[CG][A-Z0-9_]+$/);

export const policy = {
  roles: section({
    viewer: people.optional(),
    operator: people.optional(),
    approver: people.optional(),
    breakGlass: listOf('Slack user IDs', user).optional(),
  }).optional(),
  approvalTimeout: durationSchema('1s', '7d').optional(),
  approvals: wholeNumber('a number', 0, MOST_APPROVALS).optional(),
  channels: listOf('channel IDs', channel).optional(),
  requireReason: flag.optional(),
  windows: listOf(
    'windows',
    parsed('days, times and a zone, such as "Sat,Sun 22:00-04:00 Europe/Berlin"', parseWindow),
    /;/,
  ).optional(),
};

const LABEL = 'up to 40 letters, digits, dots, dashes and underscores';
const LABEL_PATTERN = /^[\w.-]{1,40}$/;

export const labels = z
  .record(z.string().regex(LABEL_PATTERN), matching(LABEL, LABEL_PATTERN), {
    error: (issue) => (issue.code === 'invalid_key' ? LABEL : 'values by label, such as { env: prod }'),
  })
  .default({});

export const logins = z.record(z.string(), user, { error: 'Slack user IDs by login name' }).default({});

type PolicyKeys = z.output<z.ZodObject<typeof policy>>;

export const toPolicy = (
  general: PolicyKeys,
  own: PolicyKeys,
): Omit<ClusterPolicy, 'name' | 'engine' | 'members' | 'routines'> => ({
  roles: { viewer: [], operator: [], approver: [], breakGlass: [], ...general.roles, ...own.roles },
  approvalTimeoutMs: own.approvalTimeout ?? general.approvalTimeout ?? 30 * 60_000,
  approvals: own.approvals ?? general.approvals ?? 1,
  channels: own.channels ?? general.channels ?? [],
  requireReason: own.requireReason ?? general.requireReason ?? false,
  windows: own.windows ?? general.windows ?? [],
});
