import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { count, formatDuration } from '../../../adapters/units.js';
import { list } from '../../checks.js';
import { hooks, runHook } from '../../hooks.js';
import { onward, type Steps } from '../../steps.js';
import { catchUp } from '../actions/catch-up.js';
import { enableEvents } from '../actions/events.js';
import { linkBack, repoint, unlink } from '../actions/replication.js';
import { configureSemiSync } from '../actions/semi-sync.js';
import { verify } from '../actions/verify.js';
import { cutOver } from '../cut-over/index.js';
import { closeEnoughMs } from '../cut-over/stage.js';
import { awaitEndpoint, endpointStep } from '../endpoint.js';
import { shellMend } from '../shell/membership.js';
import { shellSwitch } from '../shell/switch.js';
import { planHandover } from './semi-sync.js';
import type { Cast } from './survey.js';

export const actions = [
  ...[configureSemiSync, linkBack, unlink, catchUp, cutOver, repoint, enableEvents, verify],
  ...[shellSwitch, shellMend, runHook, awaitEndpoint],
];

export function switchoverSteps(cast: Cast, maxPauseMs: number, cluster: MysqlCluster): Steps {
  const { primary, candidate, others, channel, events, shellAddress: address } = cast;
  const from = primary.name;
  const to = candidate.name;
  const followers = [from, ...others.map(({ name }) => name)];
  const { before, during: semiSync, after } = planHandover(primary, candidate, others);
  const startScheduler = primary.variables.event_scheduler === 'ON' && candidate.variables.event_scheduler === 'OFF';
  const pause = `pausing writes for at most ${formatDuration(maxPauseMs)}`;
  const throughShell = address !== undefined;

  const switching = throughShell
    ? shellSwitch.call(`Have MySQL Shell promote ${to}, ${pause}`, [to, ...followers], {
        from,
        to,
        address,
        maxPauseMs,
        finishedLater: true,
      })
    : cutOver.call(`Fence ${from} and promote ${to}, ${pause}`, [from, to, ...(semiSync?.movers ?? [])], {
        from,
        to,
        channel: channel.name,
        maxPauseMs,
        semiSync,
        finishedLater: true,
      });
  const [all, rest] = [[to, ...followers], { members: followers, to, finishes: true, semiSync: after }];
  const following = throughShell
    ? shellMend.call(`Make sure that ${list(followers)} follow ${to}, in the metadata too`, all, rest)
    : repoint.call(`Point ${list(followers)} at ${to}, and remove its old channel`, all, { ...rest, channel });

  return [
    before && {
      ...configureSemiSync.call(`Give ${to} the semi-sync settings of ${from}`, [from, to], before.wanted),
      undo: configureSemiSync.call('Restore the semi-sync settings', [from, to], before.earlier),
    },
    !throughShell && {
      ...linkBack.call(`Prove that ${from} can replicate from ${to}`, [from], { member: from, source: to, channel }),
      undo: unlink.call(`Remove the new channel from ${from}`, [from], { member: from }),
    },
    {
      ...catchUp.call(`Let ${to} catch up while writes flow`, [], {
        member: to,
        primary: from,
        closeMs: closeEnoughMs(maxPauseMs),
      }),
      undo: 'not-needed',
    },
    hooks.drain(cluster, from),
    // Settling must not wait for the trail. The fence does: it is announced there first.
    { ...switching, undo: 'point-of-no-return', restoresService: true, promotes: [to] },
    hooks.route(cluster, to, from),
    { ...following, ...onward },
    throughShell &&
      semiSync && {
        ...configureSemiSync.call(`Make ${to} semi-synchronous`, [to], { [to]: { source: true } }),
        ...onward,
      },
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
    hooks.restore(cluster, from),
    endpointStep(cluster, candidate),
  ];
}
