/** What the statements of one shape have cost. Their text holds no literal. */
export interface StatementCost {
  db?: string;
  statement: string;
  calls: number;
  ms: number;
  rowsExamined: number;
  /** Sent or changed. */
  rowsReturned: number;
  /** The calls that used no index. */
  scans: number;
}

export function sumByStatement(costs: StatementCost[]): StatementCost[] {
  const sums = new Map<string, StatementCost>();
  for (const cost of costs) {
    const key = `${cost.db} ${cost.statement}`;
    const sum = sums.get(key);
    if (!sum) sums.set(key, { ...cost });
    else for (const figure of FIGURES) sum[figure] += cost[figure];
  }
  return [...sums.values()];
}

export const FIGURES = ['calls', 'ms', 'rowsExamined', 'rowsReturned', 'scans'] as const;

/** Is called at the end of a window, and says what has ended within it. */
export type Meter = () => Promise<{ costs: StatementCost[]; notes: string[] }>;
