import type { Procedure } from '../../runbooks/kit/plan.js';
import type { Signed } from '../contract/signing.js';
import { startRoutine } from './activities.js';

/** Started by a Temporal Schedule. The run that it starts is an ordinary one, with a card and a trail of its own. */
export function routine(procedure: Signed<Procedure>): Promise<string> {
  return startRoutine(procedure);
}
