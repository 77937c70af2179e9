import type { RunView } from '../contract/run.js';

/** What a run that was ended from outside would still have done to put things back, as sentences. */
export function describeLeftOver({ plan, steps, cleanUps }: RunView): string[] {
  const begun = plan?.steps.map((step, index) => ({ ...step, status: steps[index]?.status })) ?? [];
  if (begun.every(({ status }) => status === 'pending')) return [];
  const stands = begun.findLastIndex(
    ({ undo, checkpoint, status }) => status === 'done' && (checkpoint || undo === 'point-of-no-return'),
  );
  const undos = begun
    .slice(stands + 1)
    .flatMap(({ undo, status }) =>
      typeof undo === 'object' && status !== 'pending' && status !== 'undone' ? undo : [],
    );
  const lists = {
    'Undo left to do': undos.toReversed(),
    'Clean-up left to do': plan?.always.filter((_, index) => cleanUps[index]?.status !== 'done') ?? [],
  };
  return Object.entries(lists).flatMap(([label, calls]) =>
    calls.length > 0 ? `${label}: ${calls.map(({ title }) => title).join('; ')}.` : [],
  );
}
