import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { anyFailed, type Findings, must } from '../../kit/checks.js';
import { surveyHooks } from '../../kit/hooks.js';
import type { Check } from '../../kit/plan.js';
import { mongoProbe } from '../lib/engine.js';
import { checkSet, type DataMember, factsOf, type ReplicaSet, readSet, type SetsArgs } from '../lib/set.js';
import { successorsIn } from '../lib/step-down.js';
import { checkDispensable } from '../lib/stop-start.js';

export const isPrimary = ({ view }: DataMember): boolean => view.self.state === 'PRIMARY';

export async function surveySets(
  { sets: labels, without }: SetsArgs,
  readers: MongoConnections,
): Promise<Findings & { sets: ReplicaSet[]; hookFacts: Findings['facts'] }> {
  const { cluster } = readers;
  const sets = await Promise.all(labels.map((label) => readSet(readers, label, without)));
  const found = await surveyHooks(cluster, ['drain', 'restore', 'stop', 'start']);
  const hasHooks = must('Hooks for its hosts', undefined, Boolean(cluster.hooks.stop && cluster.hooks.start), {
    expected: 'stop and start',
    seen: 'not both',
    remedy: `Add them under clusters.${cluster.name}.hooks.`,
  });
  const checks = [hasHooks, ...found.checks, ...sets.flatMap((set) => checkSet(set, cluster.maxLagMs))];
  return {
    sets,
    hookFacts: found.facts,
    checks: anyFailed(checks) ? checks : [...checks, ...sets.flatMap(checkTurns)],
    facts: Object.assign({}, ...sets.map(factsOf), found.facts),
  };
}

/** The primary is judged as the secondary that it will be by then. */
function checkTurns({ view, members, roster, label }: ReplicaSet): Check[] {
  const [successor] = view ? successorsIn(view) : [];
  const handOver = must(`Another member of ${label} can take over`, undefined, successor !== undefined, {
    expected: 'a healthy secondary with a priority above 0',
    seen: 'none',
    remedy: 'A primary is never restarted as such.',
  });
  if (!view || !successor) return [handOver];
  return [
    handOver,
    ...members.flatMap((member) =>
      checkDispensable(member.name, isPrimary(member) ? { ...view, primary: successor } : view, roster),
    ),
  ];
}

export const setsProbe = mongoProbe('rolling-restart', surveySets);
