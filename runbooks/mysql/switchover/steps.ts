import { count, formatDuration } from '../../../adapters/units.js';
import type { Step } from '../../../workflows/contract.js';
import { list } from '../../checks.js';
import { catchUp } from '../actions/catch-up.js';
import { enableEvents } from '../actions/events.js';
import { linkBack, repoint, unlink } from '../actions/replication.js';
import { configureSemiSync } from '../actions/semi-sync.js';
import { verify } from '../actions/verify.js';
import { cutOver } from '../cut-over/index.js';
import { closeEnoughMs } from '../cut-over/stage.js';
import { planHandover } from './semi-sync.js';
import type { Cast } from './survey.js';

export const actions = [configureSemiSync, linkBack, unlink, catchUp, cutOver, repoint, enableEvents, verify];

/** After the cut-over there is no way back, and the set must be made whole even if the audit trail is down. */
const onward = { undo: 'not-needed', restoresService: true } as const;

export function switchoverSteps({ primary, candidate, others, channel, events }: Cast, maxPauseMs: number): Step[] {
  const from = primary.name;
  const to = candidate.name;
  const followers = [from, ...others.map(({ name }) => name)];
  const { before, during: semiSync, after } = planHandover(primary, candidate, others);
  const startScheduler = primary.variables.event_scheduler === 'ON' && candidate.variables.event_scheduler === 'OFF';

  const steps: (Step | undefined | false)[] = [
    before && {
      ...configureSemiSync.call(`Give ${to} the semi-sync settings of ${from}`, [from, to], before.wanted),
      undo: configureSemiSync.call('Restore the semi-sync settings', [from, to], before.earlier),
    },
    {
      ...linkBack.call(`Prove that ${from} can replicate from ${to}`, [from], { member: from, source: to, channel }),
      undo: unlink.call(`Remove the new channel from ${from}`, [from], { member: from, channel: channel.name }),
    },
    {
      ...catchUp.call(`Let ${to} catch up while writes flow`, [], {
        member: to,
        primary: from,
        closeMs: closeEnoughMs(maxPauseMs),
      }),
      undo: 'not-needed',
    },
    {
      ...cutOver.call(
        `Fence ${from} and promote ${to}, pausing writes for at most ${formatDuration(maxPauseMs)}`,
        [from, to, ...(semiSync?.movers ?? [])],
        { from, to, channel: channel.name, maxPauseMs, semiSync },
      ),
      undo: 'point-of-no-return',
      // Settling must not wait for the trail. The fence does: it is announced there first.
      restoresService: true,
    },
    after && { ...configureSemiSync.call(`Make ${from} a semi-sync replica`, [from, to], after), ...onward },
    { ...repoint.call(`Point ${list(followers)} at ${to}`, followers, { members: followers, to, channel }), ...onward },
    events.length > 0 && {
      ...enableEvents.call(`Enable ${count(events.length, 'scheduled event')} on ${to}`, [to], {
        member: to,
        events: events.map(({ schema, name }) => [schema, name]),
        startScheduler,
      }),
      ...onward,
    },
    {
      ...verify.call('Verify roles, replication and GTIDs', [to, ...followers], { primary: to, replicas: followers }),
      ...onward,
    },
  ];
  return steps.filter((step): step is Step => Boolean(step));
}
