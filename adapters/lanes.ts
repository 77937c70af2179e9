/** Work that is shared out among several connections. */

interface Lane {
  destroy(): void;
}

/**
 * Each lane takes the next item when it is free. A failure or an abort cuts them all, and is thrown only once none
 * is at work any more.
 */
export async function onLanes<Each extends Lane, Item, Result>(
  lanes: Each[],
  items: Item[],
  signal: AbortSignal,
  work: (item: Item, lane: Each) => Promise<Result>,
): Promise<Result[]> {
  signal.throwIfAborted();
  const [queue, results, failure] = [items.entries(), [] as Result[], new AbortController()];
  const stop = AbortSignal.any([signal, failure.signal]);
  const cut = (): void => {
    for (const lane of lanes) lane.destroy();
  };
  async function serve(lane: Each): Promise<void> {
    for (const [index, item] of queue) {
      if (stop.aborted) return;
      results[index] = await work(item, lane);
    }
  }
  stop.addEventListener('abort', cut);
  await Promise.all(lanes.map((lane) => serve(lane).catch((error: unknown) => failure.abort(error))));
  stop.removeEventListener('abort', cut);
  stop.throwIfAborted();
  return results;
}
