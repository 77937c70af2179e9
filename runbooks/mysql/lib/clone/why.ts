import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import { EMPTIED } from '../set/checks.js';
import type { Replica } from '../set/set.js';

/** Why only a clone can bring this server into the set. Nothing, if the primary's binary logs can. */
export function whyClone(member: Replica, primary: Snapshot): string | undefined {
  if (member.emptied) return EMPTIED;
  if (!member.errant?.isEmpty) return `it has transactions that ${primary.name} lacks: ${member.errant}`;
  // Data that was loaded before GTIDs were on, or with the binary log off, would never reach it.
  if (member.executed.isEmpty) return 'it has no GTIDs, so nothing shows that the binary logs hold all that it lacks';
  const gone = primary.purged.minus(member.executed);
  return gone.isEmpty ? undefined : `${primary.name} has purged transactions that it needs: ${gone}`;
}
