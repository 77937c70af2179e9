/** Galera behind ProxySQL. Every node can write, so the primary is the one that the proxies send writes to. */

import { memberOf } from '../../../../../adapters/cluster.js';
import type { MysqlCluster } from '../../../../../adapters/mysql/cluster.js';
import type { Readers } from '../../../../../adapters/mysql/connection.js';
import { readGaleraNode } from '../../../../../adapters/mysql/galera-node.js';
import { readGaleraState } from '../../../../../adapters/mysql/galera-state.js';
import type { Snapshot } from '../../../../../adapters/mysql/snapshot.js';
import { formatDuration } from '../../../../../adapters/units.js';
import { must, probed } from '../../../../kit/checks.js';
import type { Check } from '../../../../kit/plan.js';
import { harmless } from '../../../../kit/steps.js';
import { inOrderOfWeight } from '../../proxysql/galera-routing.js';
import { readViews, type View } from '../../proxysql/views.js';
import type { HandOver, Succession, Topology } from '../topology.js';
import { awaitChecks, awaitQuorum, checkTurn, moveWriter } from './actions.js';
import { checkHealth, checkNode, checkQuorum, checkWriter, isFit, stateOf } from './checks.js';

export const galera: Topology = {
  name: 'Galera cluster',
  peers: { read: readGaleraNode, findWriter },

  checkHealth,
  checkRoles: () => [],
  survey: async () => ({ checks: [], facts: {} }),
  checkAccount: async () => [],

  rankCandidates(_, nodes, cluster) {
    const isReady = (node: Snapshot): number => Number(isFit(stateOf(node)) && memberOf(cluster, node.name).promotable);
    return nodes.toSorted((a, b) => isReady(b) - isReady(a) || stateOf(a).queue - stateOf(b).queue);
  },
  async surveyHandover(roles, _, readers) {
    const views = (await readViews(readers)).views.filter(({ name }) => !roles.without.includes(name));
    return {
      checks: checkCandidate(roles.candidate.name, views, readers.cluster),
      facts: {},
      handOver: handOver(roles),
    };
  },

  async checkTurns(members, turn, readers) {
    const checks = members.map(({ name }) =>
      probed('Its state can be read', name, () => checkTurn(name, turn, readers)),
    );
    return [checkWriter((await findWriter(readers)) !== undefined), ...(await Promise.all(checks)).flat()];
  },
  awaitTurn: (member, turn) =>
    harmless(
      awaitQuorum.call(
        turn.mayStop ? `Wait until the quorum can spare ${member}` : `Wait until ${member} is in the primary component`,
        [],
        { member, ...turn },
      ),
    ),

  restart: {
    // MariaDB has no RESTART, and a node that was started to bootstrap would do so again.
    needsHooks: true,
    checkSpare: ({ members }) => members.map((member) => checkQuorum(member.name, stateOf(member))),
    rejoin: ({ member }, _, context) =>
      awaitChecks(
        async (readers) => checkNode(member, await readGaleraState(await readers.of(member))),
        member,
        context,
      ),
  },
};

/** In a hold, it is the one that the hold was for. A proxy that has been released outranks one that has not. */
async function findWriter(readers: Readers): Promise<string | undefined> {
  const all = (await readViews(readers)).views.map(({ routes }) => routes);
  const named = all.find(({ writers }) => writers.length === 1)?.writers[0];
  const held = all.find(({ isHolding }) => isHolding);
  return (
    named ?? (held && inOrderOfWeight(held).find((name) => held.writerRows.some((row) => held.nameAt(row) === name)))
  );
}

const checkCandidate = (name: string, views: View[], cluster: MysqlCluster): Check[] => [
  must('May be promoted', name, memberOf(cluster, name).promotable, {
    problem: 'It may not be promoted',
    expected: 'a member that the config allows to be primary',
    seen: 'promotable: false',
    remedy: 'Change the config, or pick another member with to=.',
  }),
  ...views.map(({ name: proxy, routes }) => {
    const isStandby = routes.rowsOf(name).some((row) => row.hostgroup_id !== routes.galera?.offline_hostgroup);
    return must(`The proxy would write to ${name}`, proxy, isStandby, {
      problem: `The proxy would not write to ${name}`,
      expected: 'a node that its monitor takes for healthy',
      seen: routes.rowsOf(name).length > 0 ? 'it is in the offline hostgroup' : 'it is not in mysql_servers',
      remedy: 'See mysql_server_galera_log on that proxy, or pick another member with to=.',
    });
  }),
];

const handOver =
  ({ primary: { name: from }, candidate: { name: to } }: Succession): HandOver =>
  (pause) => ({
    effects: [`${to}: standby → writer, with the highest weight`, `${from}: writer → standby`],
    notes: ['Nothing changes on the nodes. The proxies stop their Galera monitors for the time of the hold.'],
    demotedTo: 'a standby',
    before: [],
    promote: {
      ...moveWriter.call(
        `Hold writes for at most ${formatDuration(pause.maxPauseMs)}, and move them from ${from} to ${to}`,
        [],
        {
          from,
          to,
          ...pause,
        },
      ),
      undo: 'point-of-no-return',
      restoresService: true,
      promotes: [to],
    },
    after: [],
  });
