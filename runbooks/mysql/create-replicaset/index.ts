import { defineRunbook } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import { OUTAGES } from '../../kit/runbook.js';
import { harmless } from '../../kit/steps.js';
import { list } from '../../kit/words.js';
import { verifyRoles } from '../lib/actions/verify.js';
import { cloneCleanUp, pluginStep, wipeSteps } from '../lib/clone/steps.js';
import { configureSteps, describeFix } from '../lib/configure.js';
import { verifyEndpoint } from '../lib/endpoint.js';
import { mysql } from '../lib/engine.js';
import { defaultChannel, joinSteps } from '../lib/joining.js';
import { membersAmong } from '../lib/proxysql/views.js';
import { TOPOLOGIES } from '../lib/topology/index.js';
import { route } from '../lib/traffic.js';
import { namePrimary } from './action.js';
import { type NewSet, survey } from './survey.js';

export const createReplicaset = defineRunbook({
  name: 'create-replicaset',
  engine: mysql,
  causes: OUTAGES,
  summary: 'Make a replica set of separate servers: configure them, name the primary, and clone it onto the others.',
  example: 'to=db1',
  params: {
    to: param
      .member('The primary to be. Default: the server that has data, or else the first.', { destructive: true })
      .optional(),
    without: param.members('Servers or proxies to leave out for now.', { proxies: 'too' }),
    kind: param
      .choice('plain, or innodb for an InnoDB ReplicaSet under MySQL Shell. Default: plain.', ['plain', 'innodb'])
      .optional(),
  },
  survey,
  title: ({ kind = 'plain' }, { name }) => `Create the ${TOPOLOGIES[kind].name.replace('MySQL ', '')} ${name}`,

  describe(found, { without }, cluster) {
    const { primary, fixes, createsAccount, topology } = found;
    return {
      effects: [
        fixes.map(describeFix),
        `${primary.name}: primary, keeping its data${createsAccount ? `. It gets the account ${cluster.replication?.user}, for any host` : ''}.`,
        replicasOf(found).map(
          (name) =>
            `${name}: overwritten with a clone of ${primary.name}, accounts included, and its read-only replica.`,
        ),
        membersAmong(without, cluster).map((name) => `${name}: left out. add-replica brings it in later.`),
        topology.create(primary.name).notes,
      ],
      confirm: confirmOf(found),
      risk: 'Servers that restart cut their clients off. dbabot cannot see free disk space.',
      reversal: 'Until the restart, the settings are put back. After that, remove-replica takes members out again.',
    };
  },

  steps(found, { without }, cluster) {
    const { primary, copies, createsAccount, topology } = found;
    const { name } = primary;
    const naming = `Name ${name} the primary${createsAccount ? ', and create the replication account' : ''}`;
    return [
      configureSteps(found.fixes, confirmOf(found)),
      harmless(namePrimary.call(naming, [name], { member: name, createsAccount }), {
        checkpoint: true,
        promotes: [name],
      }),
      topology.create(name).step,
      copies[0] && pluginStep({ ...copies[0].donor, fenced: false }),
      copies.map((copy) => [
        pluginStep(copy.member),
        wipeSteps(copy, {}),
        joinSteps({ ...copy, channel: defaultChannel(cluster), topology }, cluster, { without, isNew: true }),
      ]),
      verifyRoles(name, replicasOf(found), {}),
      route(name, without),
      verifyEndpoint(cluster, primary),
    ];
  },
  cleanUps: ({ copies }) => copies.map(cloneCleanUp),
  actions: [namePrimary],
});

const replicasOf = ({ copies }: NewSet): string[] => copies.map(({ member }) => member.name);

const confirmOf = (found: NewSet): string =>
  `${found.primary.name} becomes the primary${found.copies.length > 0 ? `, and is cloned over ${list(replicasOf(found))}` : ''}.`;
