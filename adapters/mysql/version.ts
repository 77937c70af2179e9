export const OLDEST_SUPPORTED = '8.0.26';

const numbers = (version: string): number[] => (/^(\d+)\.(\d+)\.(\d+)/.exec(version) ?? []).slice(1).map(Number);

export function isOlder(version: string, than: string): boolean {
  const [left, right] = [numbers(version), numbers(than)];
  const differing = right.findIndex((part, index) => part !== left[index]);
  return differing >= 0 && (left[differing] ?? 0) < (right[differing] ?? 0);
}

/** Such as 8.4.0 for 8.4.2: patch releases of one series replicate both ways. */
export const seriesOf = (version: string): string => `${numbers(version).slice(0, 2).join('.')}.0`;

export const understandsGtidTags = (version: string): boolean => !isOlder(version, '8.3.0');

/** The privilege that lets an account name another one as definer. */
export const definerPrivilege = (version: string): string =>
  isOlder(version, '8.2.0') ? 'SET_USER_ID' : 'SET_ANY_DEFINER';
