import { startRoutine } from './activities.js';
import type { Procedure, Signed } from './contract.js';

/** Started by a Temporal Schedule. The run that it starts is an ordinary one, with a card and a trail of its own. */
export function routine(procedure: Signed<Procedure>): Promise<string> {
  return startRoutine(procedure);
}
