import { defineRunbook } from '../../kit/define.js';
import { hook } from '../../kit/hooks.js';
import { param } from '../../kit/parameters.js';
import type { Step } from '../../kit/plan.js';
import { OUTAGES } from '../../kit/runbook.js';
import { harmless, RESTORES_SERVICE } from '../../kit/steps.js';
import { list, namesOf } from '../../kit/words.js';
import { gather } from '../lib/actions/failover.js';
import { makeSemiSync } from '../lib/actions/semi-sync.js';
import { verifyRoles } from '../lib/actions/verify.js';
import { verifyEndpoint } from '../lib/endpoint.js';
import { mysql } from '../lib/engine.js';
import { route } from '../lib/traffic.js';
import { donorsFor, receivedBy } from './judge.js';
import { type Failover, survey } from './survey.js';

export const failover = defineRunbook({
  name: 'failover',
  engine: mysql,
  causes: OUTAGES,
  urgent: true,
  preempts: true,
  summary: 'Promote a replica in place of a dead primary. Writes that reached no replica are lost.',
  example: 'reason="the primary lost its disks"',
  params: {
    to: param.member('The replica to promote. Default: the most advanced.', { destructive: true }).optional(),
    without: param.members('Replicas or proxies that are dead or broken too, separated by commas.', { proxies: 'too' }),
  },
  survey,
  title: (_, { name }, found) => `Fail ${name} over${found ? ` from ${found.dead} to ${found.successor.name}` : ''}`,

  describe(found, _, cluster) {
    const { dead, successor, others, leftOut, promotion } = found;
    const isFenced = cluster.hooks.fence !== undefined;
    return {
      effects: [
        `${successor.name}: replica → primary, with all that ${list(namesOf([successor, ...others]))} received.`,
        others.map(({ name }) => `${name}: follows ${successor.name}.`),
        leftOut.map((name) => `${name}: left out, and not repointed.`),
        `${dead}: out of the set. Unless its option file has read_only=ON it comes back writable, and fence then has to be run on it.`,
        cluster.proxysql && `The proxies send writes to ${successor.name}, and nothing to ${dead} even if it returns.`,
        describeLoss(found),
        promotion.notes,
        `Another run that holds ${cluster.name} is stopped and abandoned.`,
      ],
      confirm: `Writes that only ${list([dead, ...leftOut])} had are lost. ${isFenced ? `The fence hook keeps ${dead} away.` : `I have made sure that ${dead} stays away.`}`,
      risk: `This is the one runbook that can lose acknowledged writes, and leave two writable primaries if ${dead} is not really gone.${isFenced ? '' : ' There is no fence hook, so approving gives your word that it stays away.'}`,
      reversal: `Until ${successor.name} is promoted, the replicas are pointed back at ${dead}. After that, nothing.`,
    };
  },

  steps(found, { without }, cluster) {
    const { dead, successor, others, promotion } = found;
    return [
      hook('fence', dead),
      promotion.prepare,
      applyRelayLogs(found),
      promotion.promote,
      route(successor.name, without, dead),
      promotion.follow,
      looksSemiSync(found) && staysSemiSync(found) && makeSemiSync(successor.name),
      verifyRoles(successor.name, namesOf(others)),
      hook('drain', dead, RESTORES_SERVICE),
      verifyEndpoint(cluster, successor),
    ];
  },
});

function applyRelayLogs({ successor, others }: Failover): Step {
  const [to, donors] = [successor.name, namesOf(donorsFor(successor, others))];
  const fetching = donors.length > 0 ? `, and fetch the rest from ${list(donors)}` : '';
  return harmless(gather.call(`Let ${to} apply what it has received${fetching}`, [to, ...donors], { to, donors }));
}

/** Only the dead primary knew whether it waited for acknowledgements. Replicas that give them suggest so. */
const looksSemiSync = ({ successor, others }: Failover): boolean =>
  [successor, ...others].some(({ semiSync }) => semiSync.replica);

const staysSemiSync = ({ successor: { semiSync }, others }: Failover): boolean =>
  semiSync.source !== undefined &&
  others.filter((other) => other.semiSync.replica).length >= (semiSync.acknowledgements ?? 1);

function describeLoss(found: Failover): string[] {
  const { dead, successor, others, leftOut } = found;
  const loss = `May be lost: whatever ${dead} committed beyond ${receivedBy([successor, ...others]).toString() || 'nothing'}.`;
  if (!looksSemiSync(found)) return [`${loss} Replication is asynchronous, so that can include acknowledged writes.`];
  const exceptions = [
    `${dead} had stopped waiting for acknowledgements`,
    ...leftOut.map((name) => `only ${name} acknowledged them`),
  ];
  return [
    `${loss} Under semi-sync those were not acknowledged, unless ${exceptions.join(', or ')}.`,
    staysSemiSync(found)
      ? `${successor.name}: asynchronous until its replicas are attached, then semi-sync with its own settings.`
      : `${successor.name}: asynchronous, since it lacks the acknowledgers or the plugin for semi-sync.`,
  ];
}
