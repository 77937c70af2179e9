/** A set whose replication is broken has no use for advice on its settings, so the checkup says that too. */

import type { TroubleKind } from '../../kit/plan.js';
import { linesIn } from '../../kit/words.js';
import type { Report } from '../types.js';
import type { Rules } from './rule.js';

const BROKEN: TroubleKind[] = ['second-writer', 'no-primary', 'replication', 'errant-gtids'];

export const replicationRules: Rules<Report> = {
  replication: ({ problems }) =>
    problems
      .filter(({ kind }) => BROKEN.includes(kind))
      .map(({ member, kind, status, headline, seen = '', remedy, next: [next] }) => ({
        ...(member && { subject: member }),
        severity: status === 'fail' && kind !== 'errant-gtids' ? 'critical' : 'warning',
        evidence: `${headline}: ${seen.replace(/\.$/, '')}.`,
        remedy: linesIn([remedy, 'status has more.']).join(' '),
        fix: next && { runbook: next.runbook, params: withoutReason(next.params) },
      })),
};

const withoutReason = ({ reason: _, ...params }: Record<string, string>): Record<string, string> => params;
