/** A freeze is a record in the audit trail, so every bot and worker sees the same one, and it outlives them all. */
import type { AuditStore } from '../../adapters/audit/store.js';
import type { Check } from '../../runbooks/kit/plan.js';
import type { Person } from '../contract/request.js';
import { describeMoment, type Moment } from './moment.js';

export interface FreezeTerms {
  reason?: string;
  until?: Moment;
}

export interface Freeze extends FreezeTerms {
  cluster: string;
  by: Person;
}

export const holdsAt = (freeze: Freeze | undefined, time: number): freeze is Freeze =>
  freeze !== undefined && (!freeze.until || time < Date.parse(freeze.until.at));

/** By cluster, the freezes that hold now. */
export async function readFreezes(audit: AuditStore, clusters?: string[]): Promise<Map<string, Freeze>> {
  const freezes = new Map<string, Freeze>();
  for (const { kind, cluster = '', actor, data } of await audit.find({ clusters, kinds: ['freeze', 'unfreeze'] })) {
    const freeze = { ...(data as FreezeTerms), cluster, by: actor as Person };
    if (kind === 'freeze' && holdsAt(freeze, Date.now())) freezes.set(cluster, freeze);
    else freezes.delete(cluster);
  }
  return freezes;
}

export const describeFreeze = ({ cluster, by, until, reason }: Freeze): string =>
  `${by.name} froze ${cluster}${until ? ` until ${describeMoment(until)}` : ''}${reason ? `: ${reason}` : ''}`;

export function checkFreeze(freeze: Freeze | undefined, time: number, slashCommand: string): Check[] {
  if (!holdsAt(freeze, time)) return [];
  const remedy = `An approver can lift that with ${slashCommand} unfreeze ${freeze.cluster}.`;
  const seen = describeFreeze(freeze);
  const words = {
    problem: `${freeze.cluster} is frozen`,
    detail: `${seen.replace(/\.$/, '')}.${freeze.until ? '' : ' It has no end.'}`,
  };
  return [{ title: 'Open to changes', ...words, status: 'fail', expected: 'no freeze', seen, remedy }];
}
