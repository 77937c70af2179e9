import { describe, expect, test } from 'vitest';
import { maskCommand } from '../../adapters/mongodb/operations.js';
import { maskLiterals } from '../../adapters/mysql/mask.js';
import { asTrees } from '../../runbooks/kit/sessions/tree.js';
import { lastBefore, parseWeeklyTime } from '../../workflows/policy/weekly.js';
import { findNews } from '../../workflows/watch/alerts.js';
import { groupsOf } from '../../workflows/watch/schedules.js';
import { fc } from '../support/properties.js';

describe('masking', () => {
  test.each([
    [
      "SELECT t1.a, `b'2` FROM t1 WHERE a = -1.5e3 AND b IN (1, 2, 3) LIMIT 10",
      "SELECT t1.a, `b'2` FROM t1 WHERE a = -? AND b IN (?, …) LIMIT ?",
    ],
    [
      "INSERT INTO t VALUES (0xff, X'ab', _utf8mb4'it''s', \"q\"), (b'1', 'x', 'y', .5)",
      'INSERT INTO t VALUES (?, …, _utf8mb4?, …), (?, …)',
    ],
    ["CREATE USER a IDENTIFIED BY 'pass", 'CREATE USER a IDENTIFIED BY ?'],
    ["SELECT /* it's jo */ a -- 'b\nFROM t # c", 'SELECT a FROM t'],
    ["SELECT 'a\\', secret, 'b'", 'SELECT ? …'],
  ])('%s', (sql, masked) => expect(maskLiterals(sql)).toBe(masked));

  test('no literal comes through, however it is escaped and wherever the statement is cut off', () => {
    const text = fc
      .array(fc.constantFrom('Z', "'", '"', '\\', '`', '/*', '*/', '-- ', '\n', '#', ' '), { maxLength: 8 })
      .map((parts) => parts.join(''));
    const styles = [
      (value) => `'${value.replace(/['\\]/g, '\\$&')}'`,
      (value) => `'${value.replaceAll("'", "''")}'`,
      (value) => `"${value.replace(/["\\]/g, '\\$&')}"`,
      (value) => `/* ${value.replaceAll('/', '')} */`,
    ];
    const literal = fc.tuple(text, fc.constantFrom(...styles)).map(([value, style]) => style(`Z${value}Z`));
    fc.assert(
      fc.property(fc.array(literal, { minLength: 1, maxLength: 4 }), fc.nat(80), (literals, cut) => {
        expect(maskLiterals(`SELECT \`a'\`, ${literals.join(', f(')}`.slice(0, cut))).not.toContain('Z');
      }),
    );
  });

  test('a MongoDB command keeps its fields alone', () => {
    const command = {
      update: 'users',
      updates: [
        { q: { mail: 'jo' }, u: { $set: { at: new Date() } } },
        { q: { mail: '$jo' }, u: { $set: { at: 1 } } },
      ],
      lsid: { id: 1 },
    };
    expect(maskCommand('app.users', command)).toBe(
      'app.users {update: ?, updates: [{q: {mail: ?}, u: {$set: {at: ?}}}]}',
    );
  });
});

test('a tree has each session once, and below one that it waits for, circles included', () => {
  const blockers = fc.array(fc.array(fc.nat(9).map(String), { maxLength: 2 }), { maxLength: 8 });
  fc.assert(
    fc.property(blockers, (lists) => {
      const sessions = lists.map((ids, id) => ({
        id: String(id),
        seconds: 0,
        wait: ids.length > 0 ? { blockers: ids } : undefined,
      }));
      const branches = asTrees(sessions);
      expect(branches.map(({ session }) => session.id).sort()).toEqual(sessions.map(({ id }) => id));
      for (const [index, { session, depth }] of branches.entries()) {
        const parent = branches.slice(0, index).findLast((above) => above.depth === depth - 1);
        if (depth > 0) expect(session.wait.blockers).toContain(parent.session.id);
        if (depth > 0) expect(parent.blocked).toContain(session);
      }
    }),
  );
});

describe('the watch', () => {
  const trouble = (kind, member, label = 'Kill 1') => ({ kind, member, title: '', next: [{ label }] });
  const [blocked, down, overdue] = [
    trouble('blocked', 'db1'),
    trouble('unreachable', 'db1'),
    trouble('backup-overdue'),
  ];
  const open = [{ key: 'blocked/db1', trouble: blocked, since: '1' }];
  const [lasting, snooze] = [['blocked/db1', 'backup-overdue'], { until: '9' }];

  test.each([
    ['waits for a second look', { troubles: [blocked] }, []],
    ['raises what lasts', { troubles: [blocked], lasting }, ['raise blocked/db1']],
    ['does so once', { troubles: [blocked], lasting, open }, []],
    ['renews a button', { troubles: [trouble('blocked', 'db1', 'Kill 2')], open }, ['redraw blocked/db1']],
    ['clears what is gone', { open }, ['clear blocked/db1']],
    ['does not clear what it cannot see', { troubles: [down], open }, []],
    [
      "lets a cluster's snooze cover all but its backups",
      { troubles: [blocked, overdue], lasting, snoozes: [snooze] },
      ['raise backup-overdue'],
    ],
    [
      'goes by the latest snooze',
      { troubles: [blocked], lasting, snoozes: [snooze, { key: 'blocked/db1', until: '2' }] },
      ['raise blocked/db1'],
    ],
    ['reminds after a snooze', { troubles: [blocked], open: [{ ...open[0], snooze }] }, ['remind blocked/db1']],
  ])('%s', (_, situation, expected) => {
    const news = findNews({
      cluster: 'orders',
      troubles: [],
      lasting: [],
      open: [],
      snoozes: [],
      now: '5',
      ...situation,
    });
    expect(news.map(({ what, alert }) => `${what} ${alert.key}`)).toEqual(expected);
  });

  test('shares schedules by interval, and has one for backups alone', () => {
    const watched = Array.from({ length: 51 }, (_, n) => ({ name: `c${n}`, routines: [], watch: { everyMs: 60_000 } }));
    const groups = groupsOf([
      ...watched,
      { name: 'quiet', routines: [] },
      { name: 'backed', routines: [{ runbook: 'backup', time: {} }] },
    ]);
    expect(groups.map(({ id, clusters }) => [id, clusters.length])).toEqual([
      ['dbabot-watch/60s/1', 50],
      ['dbabot-watch/60s/2', 1],
      ['dbabot-watch/900s/1', 1],
    ]);
  });

  test.each([
    ['daily 02:00 Europe/Berlin', '2027-01-05T00:59:00Z', '2027-01-04T01:00:00.000Z'],
    ['Tue 02:00 UTC', '2027-01-05T01:00:00Z', '2026-12-29T02:00:00.000Z'],
    ['Tue 02:00 UTC', '2027-01-05T02:00:00Z', '2027-01-05T02:00:00.000Z'],
  ])('takes a backup of %s at %s to have been due at %s', (time, now, due) => {
    expect(new Date(lastBefore(parseWeeklyTime(time), Date.parse(now))).toISOString()).toBe(due);
  });
});
