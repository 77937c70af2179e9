import type { Readers } from '../../../adapters/mysql/connection.js';
import { readClauses } from '../../../adapters/mysql/schema/clauses.js';
import { nameOfTable } from '../../../adapters/mysql/schema/indexes.js';
import { readReferrers, readTableFiles, readTriggers } from '../../../adapters/mysql/schema/table-state.js';
import type { Feasible, Trial } from '../../../adapters/mysql/schema/trial.js';
import { checkTools } from '../../kit/backups/survey.js';
import { anyFailed, must, should } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import type { Check, Recheck } from '../../kit/plan.js';
import { linesIn, list, some } from '../../kit/words.js';
import { checkDataAccount, TO_COPY_TABLE, toolSeries, withDataReaders } from '../lib/data-account.js';
import type { Standing } from '../lib/ddl/survey.js';
import type { Destination } from '../lib/load/destination.js';
import { checkCopyTool } from './copy/fill.js';
import { findLosses, type Loss } from './loss.js';
import { excessLag, findBrokenTriggers, obstaclesTo, type Situation } from './methods.js';
import { METHODS, type Method, type Params } from './params.js';
import { surveyTable, tableProbe } from './probe.js';
import { type Rolling, surveyRolling } from './rolling/survey.js';
import { tryOut } from './try-out.js';

export interface Alteration extends Choice {
  destination: Destination;
  situation: Situation;
  losses: Loss[];
  /** What the gate before the swap of a copy checks. */
  atSwap: Recheck;
}

interface Choice {
  method: Method;
  /** Why no cheaper method was chosen. */
  passedOver: string[];
  rolling?: Rolling;
}

export async function survey(params: Params, readers: Readers): Promise<Survey<Alteration>> {
  const args = { ...params.table, without: params.without };
  const { checks, facts, standing } = await surveyTable(args, readers);
  if (!standing) return { checks };
  const { destination } = standing;
  checks.push(...(await checkTools(readers.cluster, ['mysqld'], toolSeries(destination.primary.version))));
  if (anyFailed(checks)) return { checks };

  const { trial, ahead, check } = await tryOnEach(params, standing, readers);
  checks.push(check);
  if (trial?.verdict !== 'feasible' || anyFailed(checks))
    return {
      checks,
      unchanged: `${nameOfTable(args)} has this change already, on ${list([...standing.states.keys()])}.`,
    };

  const situation = await readSituation(params, standing, trial, ahead, readers);
  const { choice, ...chosen } = await choose(situation, params, standing, readers);
  const losses = findLosses(situation);
  checks.push(...chosen.checks, checkTriggers(situation), warnOfLoss(losses, choice?.method));
  const atSwap = tableProbe.expects({ ...args, copying: true }, facts);
  return {
    checks: checks.filter((it, at) => at === checks.findIndex((other) => JSON.stringify(other) === JSON.stringify(it))),
    found: choice && { ...choice, destination, situation, losses, atSwap },
    recheck: tableProbe.expects(args, facts),
  };
}

/** Members may differ only in that some have this very change, as after a rolling run that was cut short. */
async function tryOnEach(
  { table, change }: Params,
  { states }: Standing,
  readers: Readers,
): Promise<{ trial?: Trial; ahead: string[]; check: Check }> {
  const having = (digest: string): string[] => [...states].flatMap(([name, it]) => (it.digest === digest ? name : []));
  const kinds = [...new Set([...states.values()].map(({ digest }) => digest))];
  for (const digest of kinds.length > 2 ? [] : kinds) {
    const trial = await tryOut(table, change, having(digest)[0] as string, readers);
    const other = kinds.find((each) => each !== digest);
    if (!other || (trial.verdict === 'feasible' && trial.after.digest === other))
      return { trial, ahead: other ? having(other) : [], check: checkTrial(trial, digest) };
  }
  const check = must('One definition on every member', undefined, false, {
    problem: "The members' definitions differ",
    expected: `the same ${nameOfTable(table)} everywhere`,
    seen: kinds.map((digest) => `one on ${list(having(digest))}`).join(', and another '),
    remedy: 'If a replica is still applying an earlier change, wait. Otherwise compare SHOW CREATE TABLE on them.',
  });
  return { ahead: [], check };
}

function checkTrial(trial: Trial, digest: string): Check {
  const title = 'The change works on an empty copy';
  if (trial.verdict === 'invalid')
    return must(title, undefined, false, {
      problem: 'MySQL rejects the change',
      expected: 'clauses that MySQL accepts for this table',
      seen: trial.error,
      remedy: 'Correct change=.',
    });
  return must(title, undefined, trial.verdict === 'done' || trial.before.digest === digest, {
    problem: 'The change cannot be tried on the scratch server',
    expected: 'a copy that is like the table',
    seen: 'the scratch server reads its definition in another way',
    remedy: "Name the folder of the members' own mysqld under programs in dbabot's config.",
  });
}

function readSituation(
  { table, change }: Params,
  { destination: { paced, members }, states }: Standing,
  trial: Feasible,
  ahead: string[],
  readers: Readers,
): Promise<Situation> {
  const { cluster } = readers;
  return withDataReaders(cluster, async (data) => {
    const primary = await data.of(paced.primary);
    const files = await Promise.all([...states.keys()].map(async (name) => readTableFiles(await data.of(name), table)));
    return {
      ...table,
      ...trial,
      clauses: readClauses(change),
      files: files[0] as Situation['files'],
      rowVersions: Math.max(...files.map(({ rowVersions }) => rowVersions)),
      maxLagMs: members.length > 1 ? cluster.maxLagMs : undefined,
      referrers: (await readReferrers(primary, table)).map(nameOfTable),
      triggers: await readTriggers(primary, table),
      byHook: cluster.hooks.copyTable !== undefined,
      ahead,
    };
  });
}

async function choose(
  situation: Situation,
  params: Params,
  standing: Standing,
  readers: Readers,
): Promise<{ checks: Check[]; choice?: Choice }> {
  const [asked, passedOver] = [params.method, [] as string[]];
  for (const method of asked ? [asked] : METHODS) {
    const obstacles = linesIn([obstaclesTo(method, situation), !asked && method === 'inplace' && excessLag(situation)]);
    if (obstacles.length === 0) {
      const { checks, rolling } = await surveyMethod(method, situation, params, standing, readers);
      // A copy needs no switchover, and reaches a member that is left out.
      const hindrance = rolling?.leftOut.length ? `${list(rolling.leftOut)} would never get it` : undefined;
      const failed = checks.find(({ status }) => status === 'fail');
      if (asked || method !== 'rolling' || !(failed ?? hindrance))
        return { checks, choice: { method, passedOver, rolling } };
      obstacles.push(hindrance ?? `${[failed?.member, failed?.seen].filter(Boolean).join(': ')}`);
    }
    passedOver.push(`Not ${method}: ${obstacles.join('; ')}.`);
  }
  const mayLag = obstaclesTo('inplace', situation).length === 0;
  const none = must('A safe method', undefined, false, {
    problem: 'There is no safe method',
    expected: asked ? `a change that suits method=${asked}` : 'one that blocks no writes',
    seen: passedOver.join(' ').replace(/\.$/, ''),
    remedy: asked
      ? 'Leave method= out, and dbabot picks one.'
      : mayLag
        ? 'If the replicas may fall that far behind, ask for method=inplace.'
        : 'Split the change, or make it by hand at a time when writes can wait.',
  });
  return { checks: [none] };
}

async function surveyMethod(
  method: Method,
  situation: Situation,
  params: Params,
  standing: Standing,
  readers: Readers,
): Promise<{ checks: Check[]; rolling?: Rolling }> {
  const [{ cluster }, lag] = [readers, excessLag(situation)];
  if (method === 'rolling') return surveyRolling(situation, params, standing, readers);
  if (method === 'inplace') {
    const remedy = 'Reads from them are that old meanwhile, and a failover takes that much longer.';
    return {
      checks: [
        should('Replicas keep up', undefined, !lag, {
          problem: 'Replicas will lag',
          expected: 'lag within maxLag',
          seen: lag ?? '',
          remedy,
        }),
      ],
    };
  }
  if (method === 'instant' || situation.byHook) return { checks: [] };
  return {
    checks: [
      await checkCopyTool(cluster),
      ...(await checkDataAccount(cluster, standing.destination.paced.primary, TO_COPY_TABLE)),
    ],
  };
}

function checkTriggers(situation: Situation): Check {
  const broken = findBrokenTriggers(situation);
  return must('Its triggers go on working', undefined, broken.length === 0, {
    problem: 'A trigger would break',
    expected: 'no trigger that names a column which goes',
    seen: some(broken),
    remedy: 'Every write that fires one would fail. Change the triggers first.',
  });
}

const warnOfLoss = (losses: Loss[], method?: Method): Check =>
  should('No data can be lost', undefined, losses.length === 0, {
    problem: 'Data can be lost',
    expected: 'a change that keeps every value',
    seen: losses.map(({ text }) => text).join('; '),
    remedy: `The run counts that first, and asks again.${method !== 'copy' && losses.some(({ kind }) => kind === 'duplicates') ? ' If there are duplicates, MySQL refuses the change and keeps them.' : ''}`,
  });
