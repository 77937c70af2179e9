/** How semi-sync settings follow the roles. */
import type { SemiSync } from '../../../../adapters/mysql/semi-sync.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { must } from '../../../kit/checks.js';
import type { Check } from '../../../kit/plan.js';
import type { CutOverArgs } from '../cut-over/args.js';

type ByMember = Record<string, SemiSync>;

export interface Handover {
  /** Set while writes flow. None of it affects them. */
  before?: { wanted: ByMember; earlier: ByMember };
  during?: CutOverArgs['semiSync'];
  /** Set before the old primary's applier starts, which would otherwise wait for acknowledgements itself. */
  after?: ByMember;
}

const acknowledgersAmong = (replicas: Snapshot[]): string[] =>
  replicas.filter((replica) => replica.semiSync.replica).map(({ name }) => name);

export function checkSemiSync(primary: Snapshot, candidate: Snapshot, others: Snapshot[]): Check[] {
  if (!primary.semiSync.source) return [];
  const { acknowledgements = 1 } = primary.semiSync;
  const available = 1 + acknowledgersAmong(others).length;
  const plugin = (member: Snapshot, side: 'source' | 'replica'): Check =>
    must('Semi-sync plugin for its new role', member.name, member.semiSync[side] !== undefined, {
      problem: 'The semi-sync plugin for its new role is missing',
      expected: `rpl_semi_sync_${side} to be loaded`,
      seen: 'it is not',
      remedy: `Load semisync_${side}.so on ${member.name}, so that the set stays semi-synchronous.`,
    });
  return [
    plugin(candidate, 'source'),
    plugin(primary, 'replica'),
    must('Enough semi-sync acknowledgers', candidate.name, available >= acknowledgements, {
      problem: 'Too few replicas would acknowledge',
      expected: `${acknowledgements} after the switch`,
      seen: `${available}`,
      remedy: 'Enable semi-sync on more replicas, or lower the number of acknowledgements.',
    }),
  ];
}

export function planHandover(primary: Snapshot, candidate: Snapshot, others: Snapshot[]): Handover {
  const { source, replica = false, ...tuning } = primary.semiSync;
  if (!source) {
    // Left on, it would make the new primary of an asynchronous set wait for acknowledgements that never come.
    if (!candidate.semiSync.source) return {};
    return {
      before: { wanted: { [candidate.name]: { source: false } }, earlier: { [candidate.name]: { source: true } } },
    };
  }
  const { replica: candidateAcknowledges, ...candidateSource } = candidate.semiSync;
  const { acknowledgements = 1 } = tuning;
  return {
    before: {
      wanted: { [candidate.name]: { source: false, ...tuning }, [primary.name]: { replica: true } },
      earlier: { [primary.name]: { replica }, [candidate.name]: candidateSource },
    },
    during: { acknowledgements, movers: acknowledgersAmong(others).slice(0, acknowledgements - 1) },
    after: {
      [primary.name]: { source: false },
      ...(candidateAcknowledges !== undefined && { [candidate.name]: { replica } }),
    },
  };
}
