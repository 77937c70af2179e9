import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { formatDuration } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { hookTitle } from '../../kit/hooks.js';
import { param } from '../../kit/parameters.js';
import { OUTAGES } from '../../kit/runbook.js';
import { approve, harmless, RESTORES_SERVICE, type Steps } from '../../kit/steps.js';
import { restartParams } from '../../kit/upgrade.js';
import { linesIn, list, namesOf } from '../../kit/words.js';
import { warmLimitOf } from '../lib/clone/params.js';
import { persistSettings } from '../lib/configure.js';
import { mysql } from '../lib/engine.js';
import { switchoverSteps } from '../lib/switchover/steps.js';
import { DEFAULT_PAUSE_MS, stragglersParam, switchoverProbe } from '../lib/switchover/survey.js';
import { canDrain, drain, restore } from '../lib/traffic.js';
import { awaitReplica, restartReplica } from './actions.js';
import { startByHook, stopByHook } from './by-hooks.js';
import { settingsParam } from './settings.js';
import { type SurveyArgs, survey, type Turn } from './survey.js';
import { handOverProbe } from './versions.js';

export const mysqlRollingRestart = defineRunbook({
  name: 'rolling-restart',
  engine: mysql,
  onGalera: true,
  causes: OUTAGES,
  summary: 'Restart one member at a time, and the primary last, once it has handed over.',
  example: 'settings=innodb_purge_threads:8',
  params: {
    ...restartParams,
    settings: settingsParam.optional(),
    to: param.member('MySQL only. The member that becomes the primary. Default: the best candidate.').optional(),
    'max-pause': param
      .duration("MySQL only. The longest that the switchover's write pause may last. Default: 5s.", {
        min: '500ms',
        max: '5min',
      })
      .optional(),
    warm: param
      .duration("MySQL only. The longest to wait for a member's buffer pool to be reloaded. Default: 5min.", {
        min: '0s',
        max: '24h',
      })
      .optional(),
    stragglers: stragglersParam,
    without: param.members('Dead members or proxies to leave out, separated by commas.', { proxies: 'too' }),
  },
  survey,
  title: ({ member }, { name }) => (member ? `Restart ${member} in ${name}` : `Restart ${name}, one member at a time`),
  describe({ primary, handOver, turns }, params, cluster) {
    const { settings = {}, without, warm, 'max-pause': pauseMs } = params;
    const [first, second] = namesOf(turns).filter((name) => name !== primary);
    const successor = handOver?.switchover.candidate.name;
    return {
      effects: [
        turns.map((turn) =>
          describeEffect(turn, params, turn.name === primary ? successor : undefined, first !== undefined),
        ),
        without.map((name) => `${name}: left out, and not repointed.`),
        handOver?.switchover.forecast,
        `Each lists the hottest part of its buffer pool first. It gets ${formatDuration(warmLimitOf({ warm }))} to reload that, and has caught up before the next begins.`,
      ],
      confirm: second
        ? `${list(namesOf(turns).filter((name) => name !== primary))} restart one after the other, which cuts their clients off.`
        : `${first ?? primary} restarts, which cuts its clients off.`,
      risk: linesIn([
        'The set has one replica fewer at a time.',
        handOver && describePause(cluster, pauseMs),
        !cluster.hooks.stop && 'A member that nothing restarts by itself waits for a person.',
      ]).join(' '),
      reversal: linesIn([
        Object.keys(settings).length > 0 && 'Until a member restarts, its settings are put back.',
        cluster.hooks.stop && 'A member that was stopped is started again.',
        `Restarts${handOver ? ' and the switchover' : ''} are not undone.`,
      ]).join(' '),
    };
  },

  steps({ primary: from, handOver, turns }, params, cluster) {
    const ofReplicas = turns
      .filter(({ name }) => name !== from)
      .map((turn) => restartSteps(turn, from, params, cluster));
    if (!handOver) return ofReplicas;
    const [{ switchover, recheck }, pauseMs] = [handOver, params['max-pause']];
    const to = switchover.candidate.name;
    return [
      ofReplicas,
      approve({
        title: `Switch over to ${to}, and restart ${from}`,
        confirm: `${describePause(cluster, pauseMs)} Then ${to} is the primary, and stays so.`,
        recheck,
        onRefusal: 'partial',
      }),
      switchoverSteps(switchover, cluster),
      restartSteps(turns.at(-1) as Turn, to, params, cluster),
    ];
  },
  actions: [restartReplica, stopByHook, startByHook, awaitReplica],
  probes: [switchoverProbe, handOverProbe],
});

function restartSteps(
  { name, version: was, persisted, lookedAt }: Turn,
  primary: string,
  { settings = {}, without, warm, version: wanted }: SurveyArgs & { warm?: number },
  cluster: MysqlCluster,
): Steps {
  const args = {
    member: name,
    primary,
    without,
    settings,
    lookedAt,
    warmMs: warmLimitOf({ warm }),
    versions: { was, wanted },
  };
  const start = startByHook.call(hookTitle(cluster, 'start', name), [name], args);
  const cancelLeaves = `If ${name} has begun to restart, it finishes that by itself${canDrain(cluster) ? ', and may stay drained' : ''}.`;
  return [
    drain(name, without),
    Object.keys(settings).length > 0 && {
      ...persistSettings.call(`Persist the new settings on ${name}`, [name], { [name]: settings }),
      undo: persistSettings.call(`Restore the persisted settings of ${name}`, [name], { [name]: persisted }),
      keepsGoing: true,
    },
    cluster.hooks.stop
      ? [
          { ...stopByHook.call(hookTitle(cluster, 'stop', name), [name], args), undo: start },
          { ...start, ...RESTORES_SERVICE, checkpoint: true, keepsGoing: true, stands: true },
        ]
      : harmless(restartReplica.call(`Dump the buffer pool of ${name}, and restart it`, [name], args), {
          checkpoint: true,
          keepsGoing: true,
          cancelLeaves,
        }),
    harmless(awaitReplica.call(`Let ${name} reload its pool and catch up`, [name], args), { cancelLeaves }),
    restore(name, without),
  ];
}

const describePause = ({ name }: MysqlCluster, pauseMs = DEFAULT_PAUSE_MS): string =>
  `Writes to ${name} pause for up to ${formatDuration(pauseMs)}.`;

function describeEffect(
  turn: Turn,
  { settings = {}, version }: SurveyArgs,
  successor: string | undefined,
  hasOthers: boolean,
): string {
  const changes = [
    ...(version ? [`version ${turn.version} → ${version}`] : []),
    ...Object.entries(settings).map(([variable, value]) => `${variable} ${turn.now[variable]} → ${value}`),
  ];
  const when = !successor
    ? 'as a replica'
    : hasOthers
      ? `last, as a replica of ${successor}, after a switchover that needs another approval`
      : `as a replica of ${successor}, after a switchover`;
  return `${turn.name}: restarts ${when}${changes.length > 0 ? `, with ${changes.join(', ')}` : ''}.`;
}
