import { z } from 'zod';
import { durationSchema, parsed } from '../../runbooks/kit/parameters.js';
import type { ClusterPolicy, Policy } from '../../workflows/policy/rules.js';
import { parseWindow } from '../../workflows/policy/weekly.js';
import { flag, listOf, matching, section, wholeNumber } from './values.js';

const MOST_APPROVALS = 5;

const user = matching('a Slack user ID (U…), not a name or a group', /^[UW][A-Z0-9_]+$/);
export const people = listOf(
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

/** Exceptions for single runbooks. */
export const perRunbook = z.record(z.string(), section(policy), { error: 'policy keys by runbook' }).default({});

const LABEL = 'up to 40 letters, digits, dots, dashes and underscores';
const LABEL_PATTERN = /^[\w.-]{1,40}$/;

export const labels = z
  .record(z.string().regex(LABEL_PATTERN), matching(LABEL, LABEL_PATTERN), {
    error: (issue) => (issue.code === 'invalid_key' ? LABEL : 'values by label, such as { env: prod }'),
  })
  .default({});

export const logins = z.record(z.string(), user, { error: 'Slack user IDs by login name' }).default({});

type PolicyKeys = z.output<z.ZodObject<typeof policy>>;

/** Each key comes from the last section that has it. */
function merge(...sections: (PolicyKeys | undefined)[]): Policy {
  const keys: PolicyKeys = Object.assign({}, ...sections);
  return {
    roles: Object.assign(
      { viewer: [], operator: [], approver: [], breakGlass: [] },
      ...sections.map((each) => each?.roles),
    ),
    approvalTimeoutMs: keys.approvalTimeout ?? 30 * 60_000,
    approvals: keys.approvals ?? 1,
    channels: keys.channels ?? [],
    requireReason: keys.requireReason ?? false,
    windows: keys.windows ?? [],
  };
}

type WithExceptions = PolicyKeys & { perRunbook: Record<string, PolicyKeys> };

export function toPolicy(general: WithExceptions, own: WithExceptions): Policy & Pick<ClusterPolicy, 'perRunbook'> {
  const exceptions = Object.keys({ ...general.perRunbook, ...own.perRunbook }).map((runbook) => [
    runbook,
    merge(general, own, general.perRunbook[runbook], own.perRunbook[runbook]),
  ]);
  return { ...merge(general, own), perRunbook: Object.fromEntries(exceptions) };
}
