import type { Finding } from '../../types.js';

/** For every member, so that a fix makes no drift. */
export const set = (name: string, value: string | number): Finding['fix'] => ({
  runbook: 'set-variable',
  params: { name, value: String(value) },
});

export const restartWith = (settings: Record<string, string | number>): Finding['fix'] => ({
  runbook: 'rolling-restart',
  params: {
    settings: Object.entries(settings)
      .map((pair) => pair.join(':'))
      .join(','),
  },
});

export const alter = (table: string, change: string): Finding['fix'] => ({
  runbook: 'alter-table',
  params: { table, change },
});
