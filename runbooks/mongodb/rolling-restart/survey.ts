import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { readFeatureVersion } from '../../../adapters/mongodb/replica-set.js';
import { isOlder, seriesOf } from '../../../adapters/version.js';
import { anyFailed, type Findings, must, probed } from '../../kit/checks.js';
import { surveyHooks } from '../../kit/hooks.js';
import type { Check } from '../../kit/plan.js';
import type { Turns } from '../../kit/upgrade.js';
import { checkUpgrade, isDue } from '../../kit/upgrade.js';
import { list } from '../../kit/words.js';
import { mongoProbe } from '../lib/engine.js';
import { checkSet, factsOf, isPrimary, type ReplicaSet, readSet, type SetsArgs } from '../lib/set.js';
import { successorsIn } from '../lib/step-down.js';
import { checkDispensable } from '../lib/stop-start.js';

interface Restart extends Findings {
  sets: ReplicaSet[];
  hookFacts: Findings['facts'];
}

const SERIES = ['5.0', '6.0', '7.0', '8.0'];

export async function surveySets(
  { sets: labels, without, ...turns }: SetsArgs & Turns,
  readers: MongoConnections,
): Promise<Restart> {
  const { cluster } = readers;
  const sets = await Promise.all(labels.map((label) => readSet(readers, label, without)));
  const found = await surveyHooks(cluster, ['drain', 'restore', 'stop', 'start']);
  const hasHooks = must('Hooks for its hosts', undefined, Boolean(cluster.hooks.stop && cluster.hooks.start), {
    problem: 'The stop or the start hook is missing',
    expected: 'stop and start',
    seen: 'not both',
    remedy: `Add them under clusters.${cluster.name}.hooks.`,
  });
  const checks = [hasHooks, ...found.checks, ...sets.flatMap((set) => checkSet(set, cluster.maxLagMs))];
  return {
    sets,
    hookFacts: found.facts,
    checks: anyFailed(checks) ? checks : [...checks, ...sets.flatMap((set) => checkTurns(set, turns))],
    facts: Object.assign({}, ...sets.map(factsOf), found.facts),
  };
}

/** The primary is judged as the secondary that it will be by then. */
function checkTurns({ view, members, roster, label }: ReplicaSet, turns: Turns): Check[] {
  const due = members.filter((member) => isDue(member, turns));
  const [successor] = view ? successorsIn(view) : [];
  const handOver = must(`Another member of ${label} can take over`, undefined, successor !== undefined, {
    problem: `No other member of ${label} can take over`,
    expected: 'a healthy secondary with a priority above 0',
    seen: 'none',
    remedy: 'A primary is never restarted as such.',
  });
  const stepsDown = due.some(isPrimary);
  if (!view || (stepsDown && !successor)) return [handOver];
  return [
    ...(stepsDown ? [handOver] : []),
    ...due.flatMap((member) =>
      checkDispensable(member.name, isPrimary(member) ? { ...view, primary: successor } : view, roster),
    ),
  ];
}

/** Secondaries go first, and a server starts only with the feature version of its own series or the one before. */
export async function checkVersionOrder(
  { members }: ReplicaSet,
  turns: Turns,
  readers: MongoConnections,
): Promise<Check[]> {
  const { version: target } = turns;
  if (!target) return [];
  const due = members.filter((member) => isDue(member, turns));
  const left = members.filter((member) => !due.includes(member) && isOlder(seriesOf(member.version), seriesOf(target)));
  const checks = [
    must('The primary is upgraded last', undefined, !due.some(isPrimary) || left.length === 0, {
      problem: 'The primary would be upgraded before its secondaries',
      expected: `every secondary on ${target} by then`,
      seen: list(left.map(({ name, version }) => `${name} stays on ${version}`)),
      remedy: 'Upgrade them first, or leave member= out.',
    }),
  ];
  for (const member of due) {
    const { name, version } = member;
    checks.push(...checkUpgrade(member, target, SERIES));
    if (seriesOf(version) === seriesOf(target)) continue;
    const title = 'Its feature version is that of its series';
    const finding = {
      expected: seriesOf(version).slice(0, -2),
      remedy: 'Finish the last upgrade with setFeatureCompatibilityVersion.',
    };
    checks.push(
      ...(await probed(title, name, async () => {
        const seen = await readFeatureVersion(readers.of(name));
        return [
          must(title, name, seen === finding.expected, {
            problem: 'The feature compatibility version does not allow the upgrade',
            ...finding,
            seen,
          }),
        ];
      })),
    );
  }
  return checks;
}

/** By the time of the step-down, the hooks may have upgraded the others. */
export const withoutVersions = (facts: Findings['facts']): Findings['facts'] =>
  Object.fromEntries(
    Object.entries(facts).map(([name, fact]) => [
      name,
      name.startsWith('Server ') ? fact.replace(/, [^,]*$/, '') : fact,
    ]),
  );

export const stepDownProbe = mongoProbe('restart-step-down', async (args: SetsArgs, readers) => {
  const { checks, facts } = await surveySets(args, readers);
  return { checks, facts: withoutVersions(facts) };
});

export const setsProbe = mongoProbe('rolling-restart', surveySets);
