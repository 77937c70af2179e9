import type { Gate } from '../workflows/contract.js';
import type { Probe } from './runbook.js';

/**
 * Each step looks at the servers for itself, and Retry must work whatever state they are in by then. It serves both
 * engines, under the name that open runs know it by.
 */
export const noChecks: Probe = { name: 'mongodb.no-checks', run: async () => ({ checks: [], facts: {} }) };

export const retryGate: Gate = {
  title: 'Try the failed step again',
  confirm: 'The step looks at the set first and does only what is still missing.',
  probe: noChecks.name,
  args: {},
  facts: {},
  onRefusal: 'undo',
};
