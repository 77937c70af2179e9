import { setTimeout as sleep } from 'node:timers/promises';
import type { LiveSession } from '../../adapters/live-session.js';
import { readOperations } from '../../adapters/mongodb/operations.js';
import { startSlowLogMeter } from '../../adapters/mongodb/slow-log.js';
import { startDigestMeter } from '../../adapters/mysql/digests.js';
import { readProcesslist } from '../../adapters/mysql/processlist.js';
import { type Meter, type StatementCost, sumByStatement } from '../../adapters/statement-cost.js';
import { count, formatDuration, percent } from '../../adapters/units.js';
import { defineLookup } from '../kit/define.js';
import { param } from '../kit/parameters.js';
import type { Item } from '../kit/runbook.js';
import { linesIn } from '../kit/words.js';
import { askMembers, memberParam } from './each-member.js';

interface Cost extends StatementCost {
  member: string;
  stillRunning: boolean;
}

export const queries = defineLookup({
  name: 'queries',
  summary: 'The statements that cost most over the next seconds.',
  example: 'member=db1 for=5s',
  params: {
    member: memberParam,
    for: param.duration('How long to watch.', { min: '1s', max: '1min' }).default('10s'),
    limit: param.integer('How many to list.', { min: 1, max: 100 }).default('10'),
  },
  async look({ member: only, for: windowMs, limit }, cluster) {
    const { answers, notes } = await askMembers(cluster, only, {
      mysql: async (reader, own) =>
        measure(await startDigestMeter(reader), () => readProcesslist(reader, own), windowMs),
      mongodb: async (reader, own) =>
        measure(await startSlowLogMeter(reader), () => readOperations(reader, own), windowMs),
    });
    const costs = answers.flatMap(({ member, answer }) => answer.costs.map((cost) => ({ member, ...cost })));
    const totalMs = costs.reduce((sum, { ms }) => sum + ms, 0);
    return {
      title: `Statements of ${cluster.name} in ${formatDuration(windowMs)}`,
      items: costs
        .sort((a, b) => b.ms - a.ms)
        .slice(0, limit)
        .map((cost) => itemOf(cost, totalMs)),
      notes: linesIn([
        notes,
        [...new Set(answers.flatMap(({ answer }) => answer.notes))],
        answers.length > 0 && costs.length === 0 && 'None ran.',
      ]),
    };
  },
});

/** The servers count a statement when it ends, so the worst would be missing if they alone were asked. */
async function measure(
  meter: Meter,
  readSessions: () => Promise<LiveSession[]>,
  windowMs: number,
): Promise<{ costs: Omit<Cost, 'member'>[]; notes: string[] }> {
  await sleep(windowMs);
  const { costs, notes } = await meter();
  const running = (await readSessions())
    .filter(({ owner, running, seconds }) => owner === 'client' && running && seconds >= 1)
    .map(({ db, statement = '', seconds, plan }) => ({
      ...{ db, statement, calls: 1, ms: Math.min(windowMs, seconds * 1000) },
      ...{ rowsExamined: 0, rowsReturned: 0, scans: Number(plan?.includes('COLLSCAN') ?? false) },
    }));
  const marked = (some: StatementCost[], stillRunning: boolean): Omit<Cost, 'member'>[] =>
    some.map((cost) => ({ ...cost, stillRunning }));
  return { costs: [...marked(costs, false), ...marked(sumByStatement(running), true)], notes };
}

function itemOf(cost: Cost, totalMs: number): Item {
  const { member, db, statement, calls, ms, rowsExamined, rowsReturned, scans, stillRunning } = cost;
  const examinedPerRow = stillRunning ? null : Math.round(rowsExamined / Math.max(1, rowsReturned));
  return {
    key: percent(ms / (totalMs || 1)),
    statement,
    text: linesIn([
      db ? `${member}, in ${db}` : member,
      `${formatDuration(ms)} in ${count(calls, 'call')}${stillRunning ? ', still running' : ''}`,
      examinedPerRow !== null && `${count(examinedPerRow, 'row')} examined for each one returned`,
      scans > 0 && `⚠️ ${count(scans, 'scan')}`,
    ]).join(' · '),
    data: { ...cost, examinedPerRow },
  };
}
