/** How large a pool becomes, and whether it fits. Pure functions. */
import { type BufferPool, neededForResize } from '../../../adapters/mysql/buffer-pool.js';
import { nameOfVersion } from '../../../adapters/mysql/version.js';
import { formatSize, parseSize, percent } from '../../../adapters/units.js';
import { must, should } from '../../kit/checks.js';
import type { Check } from '../../kit/plan.js';

export type Wanted = { bytes: number } | { percent: number } | 'auto';

export interface Host {
  name: string;
  version: string;
  pool: BufferPool;
  memory?: number;
}

const GB = 1024 ** 3;
const SMALLEST = 5 * 1024 ** 2;
const LARGEST = 1024 * 1024 * GB;

export function parseWanted(text: string): Wanted | undefined {
  if (text.trim().toLowerCase() === 'auto') return 'auto';
  const share = Number(/^(\d+(?:\.\d+)?)\s*%$/.exec(text.trim())?.[1]);
  if (share > 0 && share < 100) return { percent: share };
  const bytes = parseSize(text) ?? 0;
  return bytes >= SMALLEST && bytes <= LARGEST ? { bytes } : undefined;
}

/** The pool with what InnoDB keeps about its pages. */
const WITH_BOOKKEEPING = 1.06;

export const estimatePeak = (pool: BufferPool, size: number, connections: number): number =>
  pool.keyBuffer + Math.round(size * WITH_BOOKKEEPING) + pool.temporaryTables + connections * pool.perConnection;

/** What the operating system and the rest of mysqld need beside the estimate. */
const reserveOf = (memory: number): number => Math.min(memory * 0.1, 8 * GB);

/** 75% up to 16 GB, then more with each doubling, to 90% from 256 GB. */
const autoShare = (memory: number): number => 0.75 + 0.15 * Math.min(1, Math.max(0, Math.log2(memory / (16 * GB)) / 4));

const largestThatFits = (pool: BufferPool, memory: number): number =>
  (memory - reserveOf(memory) - estimatePeak(pool, 0, pool.usedConnections)) / WITH_BOOKKEEPING;

/** The size that the server will really use, or nothing if that depends on memory that is unknown. */
export function targetSize(wanted: Wanted, { pool, memory }: Host): number | undefined {
  const unit = pool.chunkSize * pool.instances;
  const roundUp = (bytes: number): number => Math.ceil(bytes / unit) * unit;
  if (wanted !== 'auto' && 'bytes' in wanted) return roundUp(wanted.bytes);
  if (memory === undefined) return undefined;
  if (wanted !== 'auto') return roundUp((memory * wanted.percent) / 100);
  // Rounded down, since the server's rounding up would eat the room that was just left.
  return Math.max(1, Math.floor(Math.min(memory * autoShare(memory), largestThatFits(pool, memory)) / unit)) * unit;
}

/** Nothing if the size is just what was asked for. */
export function explainRounding(wanted: Wanted, { pool, memory = 0 }: Host, target: number): string | undefined {
  const instances = pool.instances > 1 ? ` × ${pool.instances} instances` : '';
  const unit = `a multiple of ${formatSize(pool.chunkSize * pool.instances)} (innodb_buffer_pool_chunk_size${instances})`;
  if (wanted === 'auto')
    return `auto takes up to ${percent(autoShare(memory))} of ${formatSize(memory)}, as far as connections leave room, and rounds down to ${unit}.`;
  const asked = 'bytes' in wanted ? wanted.bytes : (memory * wanted.percent) / 100;
  return asked === target
    ? undefined
    : `${formatSize(asked)} is rounded up to ${formatSize(target)}, since InnoDB takes only ${unit}.`;
}

/** Queries stand still while a pool's new memory is set up. */
const STALL_MS_PER_GB = 80;
const STEP_BYTES = 4 * GB;

/** The most that a pool grows by at once. */
export function growthStep({ chunkSize, instances }: BufferPool): number {
  const unit = chunkSize * instances;
  return Math.max(1, Math.floor(STEP_BYTES / unit)) * unit;
}

export function planGrowth(pool: BufferPool, target: number): { steps: number; stallMs: number } {
  const [growth, step] = [Math.max(0, target - pool.size), growthStep(pool)];
  return { steps: Math.ceil(growth / step), stallMs: Math.round((Math.min(growth, step) / GB) * STALL_MS_PER_GB) };
}

export function checkSize(host: Host, target: number | undefined, cluster: string): Check[] {
  const { name, version, pool, memory } = host;
  const needed = neededForResize(version, pool);
  if (needed) {
    const expected = `${needed} or later, which reports when a resize has ended`;
    return [
      must('Supported server', name, false, {
        problem: 'Its version is too old for this',
        expected,
        seen: nameOfVersion(version),
        remedy: `Upgrade ${name}.`,
      }),
    ];
  }
  const checks = [
    must('No resize under way', name, pool.resize.state === 'idle' || pool.resize.state === 'failed', {
      problem: 'A resize is under way',
      expected: 'none, since the server would ignore a second',
      seen: pool.resize.text,
      remedy: 'Wait for it to end.',
    }),
  ];
  if (target === undefined || (memory === undefined && target > pool.size)) {
    const unknown = must("The host's memory is known", name, false, {
      problem: "The host's memory is unknown",
      expected: 'a figure to check the size against',
      seen: 'none in the config, and the server does not tell',
      remedy: `Set clusters.${cluster}.memory, or this member's own memory, in dbabot's config.`,
    });
    return [...checks, unknown];
  }
  return [
    ...checks,
    must('Large enough for its instances', name, target === pool.size || pool.instances === 1 || target >= GB, {
      problem: 'That is too small for its pool instances',
      expected: `at least 1 GB, or the server ignores the size, since it has ${pool.instances} instances`,
      seen: formatSize(target),
      remedy: 'Choose a larger size, or restart it with innodb_buffer_pool_instances=1.',
    }),
    must('Within the limit that it was started with', name, target <= (pool.largest ?? target), {
      problem: 'That is more than it was started with room for',
      expected: `at most its innodb_buffer_pool_size_max, ${formatSize(pool.largest ?? 0)}`,
      seen: formatSize(target),
      remedy: 'Raise that in the option file, and run rolling-restart.',
    }),
    should('Cached data still fits', name, target >= pool.dataBytes, {
      problem: 'The cached data will not fit',
      expected: `room for the ${formatSize(pool.dataBytes)} that it holds now`,
      seen: formatSize(target),
      remedy: 'Expect more disk reads.',
    }),
    should('It would restart with the size that it has', name, (pool.persistedSize ?? pool.size) === pool.size, {
      problem: 'Another size is persisted',
      expected: formatSize(pool.size),
      seen: `${formatSize(pool.persistedSize ?? 0)} is persisted`,
      remedy: 'The new size replaces that value.',
    }),
    ...(memory === undefined ? [] : checkFit(host, target, memory)),
  ];
}

function checkFit({ name, pool }: Host, target: number, memory: number): Check[] {
  const usual = estimatePeak(pool, target, pool.usedConnections);
  const worst = estimatePeak(pool, target, pool.maxConnections);
  const expected = `at most the host's ${formatSize(memory)}`;
  const fits = must('Fits in memory', name, usual <= memory, {
    problem: 'The pool would not fit in memory',
    expected,
    seen: `a pool of ${formatSize(target)} needs about ${formatSize(usual)} with the ${pool.usedConnections} connections seen so far`,
    remedy: 'Choose a smaller size, or size=auto.',
  });
  if (usual > memory) return [fits];
  return [
    fits,
    should('Leaves room for the system', name, usual <= memory - reserveOf(memory), {
      problem: 'The pool leaves the system too little memory',
      expected: `${formatSize(reserveOf(memory))} to spare`,
      seen: formatSize(memory - usual),
      remedy: 'The host may swap. size=auto leaves that room.',
    }),
    should('Fits at max_connections', name, worst <= memory, {
      problem: 'At max_connections it would run out of memory',
      expected,
      seen: `about ${formatSize(worst)} with ${pool.maxConnections} busy connections`,
      remedy: 'Lower max_connections, or accept that a flood of them could exhaust memory.',
    }),
  ];
}
