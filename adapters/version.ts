const numbers = (version: string): number[] => (/^(\d+)\.(\d+)\.(\d+)/.exec(version) ?? []).slice(1).map(Number);

export function isOlder(version: string, than: string): boolean {
  const [left, right] = [numbers(version), numbers(than)];
  const differing = right.findIndex((part, index) => part !== left[index]);
  return differing >= 0 && (left[differing] ?? 0) < (right[differing] ?? 0);
}

/** Such as 8.4.0 for 8.4.2: patch releases of one series replicate both ways. */
export const seriesOf = (version: string): string => `${numbers(version).slice(0, 2).join('.')}.0`;
