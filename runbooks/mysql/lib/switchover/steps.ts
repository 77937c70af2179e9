/** rolling-restart has these steps too. */

import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import { count } from '../../../../adapters/units.js';
import { hook } from '../../../kit/hooks.js';
import type { Step } from '../../../kit/plan.js';
import { harmless, RESTORES_SERVICE, type Steps } from '../../../kit/steps.js';
import { namesOf } from '../../../kit/words.js';
import { catchUp } from '../actions/catch-up.js';
import { enableEvents } from '../actions/events.js';
import { configureSemiSync } from '../actions/semi-sync.js';
import { verifyRoles } from '../actions/verify.js';
import { closeEnoughMs } from '../cut-over/stage.js';
import { verifyEndpoint } from '../endpoint.js';
import type { RoleChange } from '../topology/topology.js';
import { planHandover } from './semi-sync.js';
import type { Switchover } from './survey.js';

export function switchoverSteps(switchover: Switchover, maxPauseMs: number, cluster: MysqlCluster): Steps {
  const { primary, candidate, others } = switchover;
  const { prepare, promote, follow } = promotionOf(switchover, maxPauseMs);
  return [
    handOverSemiSync(switchover),
    prepare,
    letCatchUp(switchover, maxPauseMs),
    hook('drain', primary.name),
    promote,
    hook('route', candidate.name, { previous: primary.name }),
    follow,
    moveEvents(switchover),
    verifyRoles(candidate.name, namesOf([primary, ...others])),
    hook('restore', primary.name),
    verifyEndpoint(cluster, candidate),
  ];
}

export function promotionOf(
  { topology, primary, candidate, others, channel }: Switchover,
  maxPauseMs: number,
): RoleChange {
  const semiSync = planHandover(primary, candidate, others);
  return topology.promote({ primary, candidate, others, channel, maxPauseMs, semiSync });
}

function handOverSemiSync({ primary, candidate, others }: Switchover): Steps {
  const [{ before }, both] = [planHandover(primary, candidate, others), namesOf([primary, candidate])];
  return (
    before && {
      ...configureSemiSync.call(
        `Give ${candidate.name} the semi-sync settings of ${primary.name}`,
        both,
        before.wanted,
      ),
      undo: configureSemiSync.call('Restore the semi-sync settings', both, before.earlier),
    }
  );
}

function letCatchUp({ primary, candidate: { name: member } }: Switchover, maxPauseMs: number): Step {
  const args = { member, primary: primary.name, closeMs: closeEnoughMs(maxPauseMs) };
  return harmless(catchUp.call(`Let ${member} catch up while writes flow`, [], args));
}

const moveEvents = ({ primary, candidate: { name: member, variables }, events }: Switchover): Steps =>
  events.length > 0 && {
    ...enableEvents.call(`Enable ${count(events.length, 'scheduled event')} on ${member}`, [member], {
      member,
      events: events.map(({ schema, name }) => [schema, name]),
      startScheduler: primary.variables.event_scheduler === 'ON' && variables.event_scheduler === 'OFF',
    }),
    ...RESTORES_SERVICE,
  };
