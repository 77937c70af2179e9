import type { Gate } from '../../workflows/contract.js';
import { mongoProbe } from './define.js';

/** Each step looks at the set for itself, and Retry must work whatever state the set is in by then. */
export const noChecks = mongoProbe('no-checks', async () => ({ checks: [], facts: {} }));

export const retryGate: Gate = {
  title: 'Try the failed step again',
  confirm: 'The step looks at the set first and does only what is still missing.',
  probe: noChecks.name,
  args: {},
  facts: {},
  onRefusal: 'undo',
};
