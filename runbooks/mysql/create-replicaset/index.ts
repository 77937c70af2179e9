import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { createReplicationAccount } from '../../../adapters/mysql/privileges.js';
import { ensureOpen } from '../../../adapters/mysql/write-mode.js';
import type { Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed, list } from '../../checks.js';
import { hooks, runHook } from '../../hooks.js';
import { memberList, optionalMember, optionalParameter } from '../../parameters.js';
import { type Runbook, refusal } from '../../runbook.js';
import { behind, type Steps } from '../../steps.js';
import { verify } from '../actions/verify.js';
import { configureActions, configureSteps, describeFix } from '../configure.js';
import { cloneCleanUp, copyActions, pluginStep, wipeSteps } from '../copy/steps.js';
import { mysqlAction } from '../define.js';
import { awaitEndpoint, endpointStep } from '../endpoint.js';
import { retryGate, sameServers } from '../identity.js';
import { defaultChannel, joinActions, joinSteps } from '../joining.js';
import { shellCreate } from '../shell/membership.js';
import { type Cast, survey, surveyProbe } from './survey.js';

const params = z.object({
  to: optionalMember('The primary to be. Default: the server that has data, or else the first.', { destructive: true }),
  without: memberList('Servers to leave out for now.'),
  kind: optionalParameter(
    { kind: 'name', description: 'plain, or innodb for an InnoDB ReplicaSet under MySQL Shell. Default: plain.' },
    'plain or innodb',
    (text) => ['plain', 'innodb'].find((kind) => kind === text.toLowerCase()),
  ),
});

const namePrimary = mysqlAction('name-primary', async (args: { member: string; createsAccount: boolean }, context) => {
  const [primary] = await context.lock(args.member);
  await ensureOpen(primary);
  const account = context.cluster.replication;
  if (args.createsAccount && account) await createReplicationAccount(primary, account);
  await context.recordMembership(args.member, true);
  return { summary: `${args.member} is the primary.` };
});

export const createReplicaset: Runbook<typeof params, MysqlCluster> = {
  name: 'create-replicaset',
  engine: 'mysql',
  summary: 'Make a replica set of separate servers: configure them, name the primary, and clone it onto the others.',
  example: 'to=db1',
  params,
  plan,
  actions: [
    namePrimary,
    shellCreate,
    ...configureActions,
    ...copyActions,
    ...joinActions,
    verify,
    runHook,
    awaitEndpoint,
  ],
  probes: [surveyProbe, sameServers],
};

async function plan({ to, without, kind }: z.output<typeof params>, cluster: MysqlCluster): Promise<Plan> {
  const throughShell = kind === 'innodb';
  const title = `Create the ${throughShell ? 'InnoDB ReplicaSet' : 'replica set'} ${cluster.name}`;
  const { checks, facts, cast } = await Readers.use(cluster, (readers) =>
    survey({ to, without, throughShell }, readers),
  );
  if (anyFailed(checks) || !cast) return refusal(title, checks);

  const { primary, copies, fixes, createsAccount } = cast;
  const replicas = copies.map(({ member }) => member.name);
  const gate: Gate = {
    title,
    confirm: `${primary.name} becomes the primary${replicas.length > 0 ? `, and is cloned over ${list(replicas)}` : ''}.`,
    probe: surveyProbe.name,
    args: { to: primary.name, without, throughShell },
    facts,
    onRefusal: 'undo',
  };
  return {
    title,
    effects: [
      ...fixes.map(describeFix),
      `${primary.name}: primary, keeping its data${createsAccount ? `. It gets the account ${cluster.replication?.user}, for any host` : ''}.`,
      ...replicas.map(
        (name) => `${name}: overwritten with a clone of ${primary.name}, accounts included, and its read-only replica.`,
      ),
      ...without.map((name) => `${name}: left out. add-replica brings it in later.`),
      ...(throughShell
        ? ['MySQL Shell creates the set and attaches the replicas. From then on, only Shell may change it.']
        : []),
    ],
    risk: 'Servers that restart cut their clients off. dbabot cannot see free disk space.',
    reversal: 'Until the restart, the settings are put back. After that, remove-replica takes members out again.',
    checks,
    steps: behind(gate, [...configureSteps(fixes, gate), ...steps(cast, throughShell, cluster)]),
    always: copies.map(cloneCleanUp),
    retryGate: retryGate([primary, ...copies.map(({ member }) => member)]),
  };
}

function steps({ primary, copies, createsAccount }: Cast, throughShell: boolean, cluster: MysqlCluster): Steps {
  const { name } = primary;
  const replicas = copies.map(({ member }) => member.name);
  const naming = `Name ${name} the primary${createsAccount ? ', and create the replication account' : ''}`;
  return [
    {
      ...namePrimary.call(naming, [name], { member: name, createsAccount }),
      undo: 'not-needed',
      checkpoint: true,
      promotes: [name],
    },
    throughShell && {
      ...shellCreate.call('Have MySQL Shell create the set', [name], { primary: name }),
      undo: 'not-needed',
    },
    copies[0] && pluginStep({ ...copies[0].donor, fenced: false }),
    ...copies.flatMap((copy) => [
      pluginStep(copy.member),
      ...wipeSteps(copy, {}),
      ...joinSteps({ ...copy, channel: defaultChannel(cluster), throughShell }, cluster),
    ]),
    {
      ...verify.call('Verify roles, replication and GTIDs', [name, ...replicas], { primary: name, replicas }),
      undo: 'not-needed',
    },
    hooks.route(cluster, name),
    endpointStep(cluster, primary),
  ];
}
