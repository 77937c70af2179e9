type Interval = readonly [first: bigint, last: bigint];

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const TAG = /^[a-z_][a-z0-9_]{0,31}$/;
const RANGE = /^(\d+)(?:-(\d+))?$/;

/** A set of transactions, tagged ones included. Computed here because MySQL 8.0 cannot even parse tags. */
export class GtidSet {
  /** Keyed by `uuid` or `uuid:tag`; the intervals are sorted and never touch. */
  private constructor(private readonly origins: ReadonlyMap<string, readonly Interval[]>) {}

  static parse(text: string): GtidSet {
    const origins = new Map<string, Interval[]>();
    for (const group of text.toLowerCase().replace(/\s/g, '').split(',').filter(Boolean)) {
      const [uuid = '', ...parts] = group.split(':');
      if (!UUID.test(uuid) || !RANGE.test(parts.at(-1) ?? '')) throw new Error(`"${group}" is not a GTID set.`);
      let origin = uuid;
      for (const part of parts) {
        if (TAG.test(part)) {
          origin = `${uuid}:${part}`;
          continue;
        }
        const [, first = '0', last = first] = RANGE.exec(part) ?? [];
        if (BigInt(first) < 1n || BigInt(last) < BigInt(first)) throw new Error(`"${group}" is not a GTID set.`);
        const intervals = origins.get(origin) ?? [];
        intervals.push([BigInt(first), BigInt(last)]);
        origins.set(origin, intervals);
      }
    }
    return new GtidSet(new Map([...origins].map(([origin, intervals]) => [origin, merge(intervals)])));
  }

  get isEmpty(): boolean {
    return this.origins.size === 0;
  }

  get size(): number {
    return Number([...this.origins.values()].flat().reduce((sum, [first, last]) => sum + last - first + 1n, 0n));
  }

  get hasTags(): boolean {
    return [...this.origins.keys()].some((origin) => origin.includes(':'));
  }

  minus(other: GtidSet): GtidSet {
    const left = [...this.origins].map(
      ([origin, intervals]) => [origin, subtract(intervals, other.origins.get(origin) ?? [])] as const,
    );
    return new GtidSet(new Map(left.filter(([, intervals]) => intervals.length > 0)));
  }

  plus(other: GtidSet): GtidSet {
    return GtidSet.parse(`${this},${other}`);
  }

  /** Without the transactions that began on this server. */
  notFrom(uuid: string): GtidSet {
    return new GtidSet(new Map([...this.origins].filter(([origin]) => !uuid || !origin.startsWith(uuid))));
  }

  /** For one transaction, as the server spells it. */
  has(gtid: string): boolean {
    const cut = gtid.lastIndexOf(':');
    const number = BigInt(gtid.slice(cut + 1));
    return this.origins.get(gtid.slice(0, cut))?.some(([first, last]) => first <= number && number <= last) ?? false;
  }

  contains(other: GtidSet): boolean {
    return other.minus(this).isEmpty;
  }

  toString(): string {
    const range = ([first, last]: Interval): string => (first === last ? `${first}` : `${first}-${last}`);
    return [...this.origins]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([origin, intervals]) => [origin, ...intervals.map(range)].join(':'))
      .join(',');
  }

  toJSON(): string {
    return this.toString();
  }
}

function merge(intervals: Interval[]): Interval[] {
  const merged: Interval[] = [];
  for (const [first, last] of intervals.toSorted(([a], [b]) => Number(a - b))) {
    const previous = merged.at(-1);
    if (!previous || first > previous[1] + 1n) merged.push([first, last]);
    else if (last > previous[1]) merged[merged.length - 1] = [previous[0], last];
  }
  return merged;
}

function subtract(intervals: readonly Interval[], holes: readonly Interval[]): Interval[] {
  const left: Interval[] = [];
  for (const [first, last] of intervals) {
    let next = first;
    for (const [holeFirst, holeLast] of holes) {
      if (holeFirst > last) break;
      if (holeLast < next) continue;
      if (holeFirst > next) left.push([next, holeFirst - 1n]);
      next = holeLast + 1n;
    }
    if (next <= last) left.push([next, last]);
  }
  return left;
}
