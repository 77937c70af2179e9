import type { Readers } from '../../../adapters/mysql/connection.js';
import { anyFailed, must } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { type Lines, linesIn, list, namesOf } from '../../kit/words.js';
import { surveyProxies } from '../lib/proxysql/checks.js';
import { wouldTakeOver } from '../lib/proxysql/galera-routing.js';
import { describeView, readViews, type View } from '../lib/proxysql/views.js';
import { readSet } from '../lib/set/read.js';
import { topologyIn } from '../lib/topology/index.js';

interface Pinning {
  writer: string;
  effects: Lines;
  /** A proxy sends writes to another member. */
  moves: boolean;
  /** Members that a run has left drained, and that are healthy now. */
  recovered: string[];
}

export async function survey({ without }: { without: string[] }, readers: Readers): Promise<Survey<Pinning>> {
  const { cluster } = readers;
  if (!cluster.proxysql) {
    const finding = { expected: "a proxysql section in dbabot's config", seen: 'none', remedy: 'Add one.' };
    return {
      checks: [
        must('It is behind ProxySQL', undefined, false, { problem: 'The cluster is not behind ProxySQL', ...finding }),
      ],
    };
  }
  const [set, proxies] = [await readSet(readers), await surveyProxies(readers, { without })];
  const unmet = topologyIn(cluster, set.members)
    .checkHealth(set)
    .filter(({ status }) => status === 'fail');
  // The other members' troubles are what it is run for.
  const checks = [
    ...unmet.filter(({ member }) => !set.primary || !member || member === set.primary.name),
    ...proxies.checks,
  ];
  if (!set.primary || anyFailed(checks)) return { checks };

  const { name: writer, uuid } = set.primary;
  const views = (await readViews(readers)).views.filter(({ name }) => !without.includes(name));
  const recovered = namesOf(set.members).filter(
    (name) => views.some(({ routes }) => routes.drained.includes(name)) && !unmet.some(({ member }) => member === name),
  );
  const effects = linesIn([
    views.map((view) => describeEffect(view, writer)),
    recovered.map((name) => `${name}: healthy, and no longer drained.`),
  ]);
  return {
    checks,
    facts: { writer: `${writer} (${uuid})`, recovered: list(recovered) || 'none', ...proxies.facts },
    found: {
      writer,
      effects,
      recovered,
      moves: views.some(({ routes }) => routes.writers.some((name) => name !== writer)),
    },
    unchanged:
      effects.length === 0 && `Every proxy sends writes to ${writer}, and no other member would take them over.`,
  };
}

function describeEffect(view: View, writer: string): Lines {
  const { name, routes } = view;
  if (!routes.isSettledOn(writer)) return `${name}: ${describeView(view)} → sends writes to ${writer}.`;
  const rivals = routes.galera ? wouldTakeOver(routes) : [];
  return (
    rivals.length > 0 &&
    `${name}: ${writer} gets the highest weight. ${list(rivals)} will come next, and so warm up on reads without taking the writes back.`
  );
}
