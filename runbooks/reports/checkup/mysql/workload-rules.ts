/** Rules on how a member copes with its workload. */
import { count, formatDuration, formatSize, percent } from '../../../../adapters/units.js';
import { summarise, TOO_HIGH } from '../../../mysql/lib/checkpoint-age.js';
import { estimatePeak, targetSize } from '../../../mysql/lib/pool-sizing.js';
import { given, type Rules, Unseen } from '../rule.js';
import { restartWith, set } from './fixes.js';
import type { Member } from './snapshot.js';

const LONG_HISTORY = 10_000;
/** A younger transaction is not what has held purge up for that long. */
const OLD_TRANSACTION_SECONDS = 2;
const MB = 1024 ** 2;

const total = ({ status: [, last] }: Member, name: string): number => Number(last[name]);
const lately = (member: Member, name: string): number => total(member, name) - Number(member.status[0][name]);

/** The age is at its maximum, and yet the server flushes far less than it is allowed to. */
function describeSlowFlushing({ redo, variables }: Member): string | undefined {
  const { peak, pagesPerSecond } = summarise(redo);
  const allowed = Number(variables.innodb_io_capacity_max);
  return peak >= TOO_HIGH && pagesPerSecond < allowed / 2
    ? `Checkpoint age is at its maximum, yet it flushes ${Math.round(pagesPerSecond)} pages a second of the ${allowed} allowed`
    : undefined;
}

export const workloadRules: Rules<Member> = {
  'checkpoint-age'({ name, redo }) {
    const { peak } = summarise(redo);
    return (
      peak >= TOO_HIGH && {
        severity: 'warning',
        evidence: `Checkpoint age is at ${percent(peak)} of its maximum, ${formatSize(redo[1].maxAge)}.`,
        remedy: 'Emergency flushing makes throughput swing. Give it more redo, or more I/O capacity.',
        fix: { runbook: 'tune-flushing', params: { member: name } },
      }
    );
  },

  'doublewrite-pages'(member) {
    const { innodb_doublewrite: mode, innodb_doublewrite_pages: pages } = member.variables;
    const slow = describeSlowFlushing(member);
    return (
      slow !== undefined &&
      mode !== 'OFF' &&
      Number(pages) < 128 && {
        severity: 'advice',
        evidence: `${slow}, in batches of ${pages}.`,
        remedy: 'Small doublewrite batches can be what holds it back. Try 128 pages in 2 files.',
        fix: restartWith({ innodb_doublewrite_pages: 128, innodb_doublewrite_files: 2 }),
      }
    );
  },

  'page-cleaners'(member) {
    const [cleaners, { instances }] = [Number(member.variables.innodb_page_cleaners), member.pool];
    const slow = describeSlowFlushing(member);
    return (
      slow !== undefined &&
      cleaners < instances && {
        severity: 'advice',
        evidence: `${slow}, with ${count(cleaners, 'page cleaner')} for ${instances} pool instances.`,
        remedy: 'Give each instance a cleaner.',
        fix: restartWith({ innodb_page_cleaners: instances }),
      }
    );
  },

  purge: ({ history, oldest, variables }) =>
    given(history, ([earlier, length]) => {
      if (length < LONG_HISTORY || length < earlier) return false;
      const evidence = `The history list has ${count(length, 'transaction')}, and is not shrinking.`;
      if (oldest && oldest.seconds >= OLD_TRANSACTION_SECONDS) {
        const who = `Connection ${oldest.id} (${oldest.user}@${oldest.host}) has had a transaction open for ${formatDuration(oldest.seconds * 1000)}.`;
        return {
          severity: 'warning',
          evidence: `${evidence} ${who}`,
          remedy: 'Have it commit, or end it. Until then every read has more versions to walk.',
        };
      }
      const threads = Number(variables.innodb_purge_threads);
      const fix =
        threads < 32 ? restartWith({ innodb_purge_threads: Math.min(32, Math.max(4, threads * 2)) }) : undefined;
      return {
        severity: 'warning',
        evidence: `${evidence} No transaction is old, and it has ${count(threads, 'purge thread')}.`,
        remedy: 'Give it more purge threads, or write less.',
        fix,
      };
    }),

  contention: (member) =>
    given(member.latches, ({ waits, busiestTable }) => {
      const uptime = total(member, 'Uptime');
      if ((waits[0]?.seconds ?? 0) < uptime * 0.05) return false;
      const named = waits.map(({ name, seconds }) => `${name} ${formatDuration(seconds * 1000)}`).join(', ');
      const onIndex = waits.some(({ name }) => name === 'index_tree_rw_lock');
      return {
        severity: 'advice',
        evidence: `In ${formatDuration(uptime * 1000)} of uptime, threads waited longest for these latches: ${named}.`,
        remedy: onIndex
          ? `index_tree_rw_lock is one for each index. Partitioning spreads it; writers spend longest on ${busiestTable ?? 'no table yet'}.`
          : 'Fewer threads at once would wait less, as with a pool in front of the server.',
      };
    }),

  'log-buffer'(member) {
    const [waits, size] = [total(member, 'Innodb_log_waits'), Number(member.variables.innodb_log_buffer_size)];
    const hours = total(member, 'Uptime') / 3600;
    return (
      waits >= Math.max(10, hours) && {
        severity: 'advice',
        evidence: `Writers have waited ${count(waits, 'time')} for room in a log buffer of ${formatSize(size)}.`,
        remedy: 'Make it larger.',
        fix: size <= 512 * MB ? set('innodb_log_buffer_size', `${Math.max(16, Math.ceil(size / MB) * 2)}M`) : undefined,
      }
    );
  },

  'adaptive-hash-index'(member) {
    const written = ['inserted', 'updated', 'deleted'].reduce(
      (sum, how) => sum + total(member, `Innodb_rows_${how}`),
      0,
    );
    const read = total(member, 'Innodb_rows_read');
    return (
      member.variables.innodb_adaptive_hash_index === 'ON' &&
      written >= 10_000 &&
      written >= read / 2 && {
        severity: 'advice',
        evidence: `The adaptive hash index is on, and ${count(written, 'row')} were written against ${read.toLocaleString('en-US')} read.`,
        remedy: 'On work that is mostly writes, it costs more than it saves. Try it off.',
        fix: set('innodb_adaptive_hash_index', 'OFF'),
      }
    );
  },

  connections({ pool: { usedConnections: used, maxConnections: limit }, status: [, { Threads_connected: open }] }) {
    return (
      used >= limit * 0.85 && {
        severity: Number(open) >= limit * 0.85 ? 'critical' : 'warning',
        evidence: `Of ${limit} connections, ${open} are open, and ${used} were at the most.`,
        remedy: 'Put a connection pool, a proxy or a thread pool in front. A higher limit costs memory.',
      }
    );
  },

  'pool-fit'(member) {
    const { name, pool, memory, variables } = member;
    const pages = total(member, 'Innodb_buffer_pool_pages_total');
    // Pages that are read ahead come from disk too. The first filling of the pool does not count.
    const periods = [
      {
        when: 'Just now',
        reads: lately(member, 'Innodb_pages_read'),
        requests: lately(member, 'Innodb_buffer_pool_read_requests'),
        least: 100,
      },
      {
        when: 'Since its start',
        reads: total(member, 'Innodb_pages_read'),
        requests: total(member, 'Innodb_buffer_pool_read_requests'),
        least: 2 * pages,
      },
    ];
    const missing = periods.find(({ reads, requests, least }) => reads >= least && reads >= requests * 0.01);
    if (!missing || pool.dataBytes < pool.size * 0.8) return false;
    const room =
      memory instanceof Unseen
        ? undefined
        : targetSize('auto', { name, pool, memory, version: variables.version ?? '' });
    const grows = room !== undefined && room > pool.size;
    return {
      severity: 'warning',
      evidence: `${missing.when}, ${percent(missing.reads / missing.requests)} of page reads missed the full pool of ${formatSize(pool.size)}.`,
      remedy: grows
        ? `The host has room for ${formatSize(room)}.`
        : 'It needs a larger pool, which takes a host with room for one.',
      fix: grows ? { runbook: 'resize-buffer-pool', params: { size: 'auto', member: name } } : undefined,
    };
  },

  'pool-memory': ({ name, pool, memory }) =>
    given(memory, (bytes) => {
      const peak = estimatePeak(pool, pool.size, pool.usedConnections);
      return (
        peak > bytes && {
          severity: 'critical',
          evidence: `A pool of ${formatSize(pool.size)} and ${count(pool.usedConnections, 'connection')} can need ${formatSize(peak)}, and the host has ${formatSize(bytes)}.`,
          remedy: 'Shrink the pool before the kernel kills the server.',
          fix: { runbook: 'resize-buffer-pool', params: { size: 'auto', member: name } },
        }
      );
    }),
};
