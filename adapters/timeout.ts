/** Stops waiting after this long. The work itself goes on. */
export async function within<Result>(limitMs: number, work: Promise<Result>, message?: string): Promise<Result> {
  if (limitMs === Number.POSITIVE_INFINITY) return work;
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<never>((_, reject) => {
    timer = setTimeout(
      () => reject(new Error(message ?? `no answer in ${Math.round(limitMs)} ms`)),
      Math.max(0, limitMs),
    );
  });
  try {
    return await Promise.race([work, silence]);
  } finally {
    clearTimeout(timer);
  }
}
