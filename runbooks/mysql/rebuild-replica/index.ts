import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { formatDuration } from '../../../adapters/units.js';
import type { Call, Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed } from '../../checks.js';
import { hooks, runHook } from '../../hooks.js';
import { requiredMember } from '../../parameters.js';
import { type Runbook, refusal } from '../../runbook.js';
import { behind, onward, type Steps } from '../../steps.js';
import { configureSemiSync } from '../actions/semi-sync.js';
import { diagnose } from '../copy/judge.js';
import { copyParams, settingsOf } from '../copy/params.js';
import { cloneCleanUp, copyActions, pluginStep, wipeSteps } from '../copy/steps.js';
import { retryGate, sameServers } from '../identity.js';
import { joinActions, joinSteps } from '../joining.js';
import { SHELL_ATTACHES } from '../shell/membership.js';
import { type Cast, survey, surveyProbe } from './survey.js';

const params = z.object({ member: requiredMember('The member to wipe and rebuild.'), ...copyParams.shape });

type Params = z.output<typeof params>;

export const rebuildReplica: Runbook<typeof params, MysqlCluster> = {
  name: 'rebuild-replica',
  engine: 'mysql',
  summary: 'Wipe a broken replica, clone a healthy member onto it, and let it catch up.',
  example: 'member=db3',
  params,
  plan,
  actions: [...copyActions, ...joinActions, configureSemiSync, runHook],
  probes: [surveyProbe, sameServers],
};

async function plan(given: Params, cluster: MysqlCluster): Promise<Plan> {
  const name = given.member;
  const title = `Wipe and rebuild ${name} in ${cluster.name}`;
  const { checks, facts, cast } = await Readers.use(cluster, (readers) => survey(given, readers));
  if (anyFailed(checks) || !cast) return refusal(title, checks);

  const { member, donor, primary, channel, dropsSemiSync, throughShell } = cast;
  const lost = member.errant?.isEmpty ? '' : `, with transactions that exist nowhere else: ${member.errant}`;
  const delayMs = throughShell ? 0 : Number(channel.options.SOURCE_DELAY ?? 0) * 1000;
  const gate: Gate = {
    title,
    confirm: `All data on ${name} is erased${lost}.`,
    probe: surveyProbe.name,
    args: { member: name, donor: donor.name },
    facts,
    onRefusal: 'undo',
  };
  return {
    title,
    effects: [
      diagnose(member, primary),
      `${name}: wiped${lost}. It is copied from ${donor.name}, restarts, and follows ${primary.name}.`,
      ...(delayMs > 0 ? [`${name} keeps its delay of ${formatDuration(delayMs)}, but starts from today's data.`] : []),
      ...(throughShell ? [SHELL_ATTACHES] : []),
      ...(dropsSemiSync
        ? [`${primary.name}: asynchronous until the rebuild ends, since commits would wait for ${name}.`]
        : []),
    ],
    risk: `${name} serves no reads until the end, and ${donor.name} is slower while it is copied. dbabot cannot see free disk space.`,
    reversal: `Until the wipe, everything but making ${name} read-only and installing the clone plugin. After it, nothing.`,
    checks,
    steps: behind(gate, steps(cast, given, cluster)),
    always: [cloneCleanUp(cast)],
    retryGate: retryGate([member, donor, primary]),
  };
}

function steps(cast: Cast, given: Params, cluster: MysqlCluster): Steps {
  const { member, donor, primary, dropsSemiSync } = cast;
  const setSemiSync = (title: string, source: boolean): Call =>
    configureSemiSync.call(title, [primary.name], { [primary.name]: { source } });
  const restoreSemiSync = setSemiSync(`Make ${primary.name} semi-synchronous again`, true);
  return [
    hooks.drain(cluster, member.name),
    pluginStep(donor),
    pluginStep(member),
    dropsSemiSync && { ...setSemiSync(`Make ${primary.name} asynchronous`, false), undo: restoreSemiSync },
    ...wipeSteps(cast, settingsOf(given)),
    ...joinSteps(
      cast,
      cluster,
      dropsSemiSync ? `${primary.name} stays asynchronous until you enable semi-sync on it again.` : undefined,
    ),
    dropsSemiSync && { ...restoreSemiSync, ...onward },
  ];
}
