import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { formatDuration } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { hook } from '../../kit/hooks.js';
import { param } from '../../kit/parameters.js';
import { approve, harmless, type Steps } from '../../kit/steps.js';
import { list, namesOf } from '../../kit/words.js';
import type { Values } from '../lib/actions/variables.js';
import { warmLimitOf } from '../lib/clone/params.js';
import { persistSettings } from '../lib/configure.js';
import { mysql } from '../lib/engine.js';
import { switchoverSteps } from '../lib/switchover/steps.js';
import { switchoverProbe } from '../lib/switchover/survey.js';
import { awaitReplica, restartReplica } from './actions.js';
import { settingsParam } from './settings.js';
import { type SurveyArgs, survey, type Turn } from './survey.js';

const DEFAULT_PAUSE_MS = 5000;

export const mysqlRollingRestart = defineRunbook({
  name: 'rolling-restart',
  engine: mysql,
  summary: 'Restart one member at a time, and the primary last, once it has handed over.',
  example: 'settings=innodb_purge_threads:8',
  params: {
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
    without: param.members('Dead members to leave out, separated by commas.'),
  },
  survey,
  title: (_, { name }) => `Restart ${name}, one member at a time`,

  describe: (
    { switchover: { primary, candidate }, turns },
    { settings = {}, without, warm, 'max-pause': pauseMs },
    cluster,
  ) => ({
    effects: [
      turns.map((turn) => describeEffect(turn, settings, turn.name === primary.name ? candidate.name : undefined)),
      without.map((name) => `${name}: left out, and not repointed.`),
      `Each lists the hottest part of its buffer pool first. It gets ${formatDuration(warmLimitOf({ warm }))} to reload that, and has caught up before the next begins.`,
    ],
    confirm: `${list(namesOf(turns.slice(0, -1)))} restart one after the other, which cuts their clients off.`,
    risk: `The set has one replica fewer at a time. ${describePause(cluster, pauseMs)} A member that nothing restarts by itself waits for a person.`,
    reversal: `${Object.keys(settings).length > 0 ? 'Until a member restarts, its settings are put back. ' : ''}Restarts and the switchover are not undone.`,
  }),

  steps({ switchover, recheck, turns }, params, cluster) {
    const [from, to, pauseMs] = [switchover.primary.name, switchover.candidate.name, params['max-pause']];
    return [
      turns.slice(0, -1).map((turn) => restartSteps(turn, from, params, cluster)),
      approve({
        title: `Switch over to ${to}, and restart ${from}`,
        confirm: `${describePause(cluster, pauseMs)} Then ${to} is the primary, and stays so.`,
        recheck,
        onRefusal: 'partial',
      }),
      switchoverSteps(switchover, pauseMs ?? DEFAULT_PAUSE_MS, cluster),
      restartSteps(turns.at(-1) as Turn, to, params, cluster),
    ];
  },
  actions: [restartReplica, awaitReplica],
  probes: [switchoverProbe],
});

function restartSteps(
  { name, persisted, lookedAt }: Turn,
  primary: string,
  { settings = {}, without, warm }: SurveyArgs & { warm?: number },
  cluster: MysqlCluster,
): Steps {
  const args = { member: name, primary, without, settings, lookedAt, warmMs: warmLimitOf({ warm }) };
  const cancelLeaves = `If ${name} has begun to restart, it finishes that by itself${cluster.hooks.drain ? ', and may stay drained' : ''}.`;
  return [
    hook('drain', name),
    Object.keys(settings).length > 0 && {
      ...persistSettings.call(`Persist the new settings on ${name}`, [name], { [name]: settings }),
      undo: persistSettings.call(`Restore the persisted settings of ${name}`, [name], { [name]: persisted }),
      keepsGoing: true,
    },
    harmless(restartReplica.call(`Dump the buffer pool of ${name}, and restart it`, [name], args), {
      checkpoint: true,
      keepsGoing: true,
      cancelLeaves,
    }),
    harmless(awaitReplica.call(`Let ${name} reload its pool and catch up`, [name], args), { cancelLeaves }),
    hook('restore', name),
  ];
}

const describePause = ({ name }: MysqlCluster, pauseMs = DEFAULT_PAUSE_MS): string =>
  `Writes to ${name} pause for up to ${formatDuration(pauseMs)}.`;

function describeEffect({ name, now }: Turn, settings: Values, successor?: string): string {
  const changes = Object.entries(settings).map(([variable, value]) => `${variable} ${now[variable]} → ${value}`);
  const when = successor
    ? `last, as a replica of ${successor}, after a switchover that needs another approval`
    : 'as a replica';
  return `${name}: restarts ${when}${changes.length > 0 ? `, with ${changes.join(', ')}` : ''}.`;
}
