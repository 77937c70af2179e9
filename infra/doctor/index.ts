/** `dbabot doctor`: checks the config against the live systems, and changes none of them. */

import type { KnownBlock } from '@slack/types';
import pMap from 'p-map';
import { messageOf } from '../../adapters/errors.js';
import { count } from '../../adapters/units.js';
import { sections, text, titled } from '../../bot/render/blocks.js';
import { COMMANDS } from '../../bot/render/help.js';
import { describeCheck, describePassed } from '../../bot/render/plan.js';
import { must, should } from '../../runbooks/kit/checks.js';
import type { Check } from '../../runbooks/kit/plan.js';
import { namesOf } from '../../runbooks/kit/words.js';
import { builtIn } from '../../runbooks/registry.js';
import { pickCluster } from '../../runbooks/resolve.js';
import { CLUSTERS_AT_ONCE } from '../../workflows/activities/readiness.js';
import { type Options, print } from '../cli/read-commands.js';
import { type Config, loadConfig, type Need } from '../config/load.js';
import { ConfigError } from '../config/source.js';
import type { Role } from '../roles.js';
import { checkCluster } from './members.js';
import { checkAudit, checkPolicies, checkTemporal } from './services.js';
import { checkSlack } from './slack.js';

export interface DoctorFlags extends Options {
  role?: Role;
}

interface Area {
  area: string;
  checks: Check[];
}

export async function doctor(typed: string | undefined, flags: DoctorFlags): Promise<void> {
  const base = loadConfig(flags.config, []);
  const only = typed === undefined ? undefined : pickCluster(typed, base.policies, 'doctor [cluster]').name;
  const chosen = ({ name }: { name: string }): boolean => only === undefined || name === only;

  // Each area resolves its own secrets, so that one that is missing does not hide the other areas.
  const examine = async (
    area: string,
    needs: Need[],
    check: (config: Config) => Promise<Area[] | Check[]>,
  ): Promise<Area[]> => {
    try {
      const found = await check(loadConfig(flags.config, needs));
      return found.every((each) => 'area' in each) ? found : [{ area, checks: found as Check[] }];
    } catch (error) {
      const remedy =
        error instanceof ConfigError
          ? 'Fill that in. On a host that runs one role, add --role bot or --role worker.'
          : 'Try again.';
      const title = error instanceof ConfigError ? 'Its part of the config is complete' : 'It can be checked';
      return [
        {
          area,
          checks: messageOf(error)
            .split('\n')
            .map((seen) =>
              must(title, undefined, false, {
                problem: error instanceof ConfigError ? 'Its part of the config is incomplete' : 'It cannot be checked',
                expected: 'no error',
                seen,
                remedy,
              }),
            ),
        },
      ];
    }
  };
  const eachCluster = ({ clusters }: Config): Promise<Area[]> =>
    pMap(
      clusters.filter(chosen),
      async (cluster) => ({ area: `Cluster ${cluster.name}`, checks: await checkCluster(cluster) }),
      {
        concurrency: CLUSTERS_AT_ONCE,
      },
    );
  const areas = await Promise.all([
    flags.role === 'worker' ? [] : examine('Slack', ['slack'], checkSlack),
    [{ area: 'Policy', checks: checkPolicies({ ...base, policies: base.policies.filter(chosen) }) }],
    examine('Runbooks', [], checkRunbooks),
    examine('Temporal', ['temporal', 'signing'], checkTemporal),
    examine('Audit trail', [], checkAudit),
    flags.role === 'bot' ? [] : examine('Clusters', ['databases'], eachCluster),
  ]);

  const checks = areas.flat().flatMap(({ area, checks: own }) => own.map((check) => ({ area, ...check })));
  const having = (status: Check['status']): number => checks.filter((check) => check.status === status).length;
  const tally = `${count(having('pass'), 'check')} passed, ${having('fail')} failed, ${count(having('warn'), 'warning')}.`;
  print(flags, { ok: having('fail') === 0, checks }, [...areas.flat().flatMap(renderArea), ...sections([tally])]);
  if (having('fail') > 0) process.exitCode = 1;
}

/** A bad file is a failed check, with its line and key. */
async function checkRunbooks({ registry }: Config): Promise<Area[] | Check[]> {
  try {
    return registry().own.map(({ name, file }) =>
      should(`${name} (version ${file?.digest}) loads under a name of its own`, undefined, !isBuiltIn(name), {
        problem: `Your ${name} hides a built-in runbook`,
        expected: 'a name that dbabot does not use',
        seen: `dbabot now has a ${name} too, which yours hides`,
        remedy: 'Rename yours to have both.',
      }),
    );
  } catch (error) {
    const finding = { expected: 'no error', remedy: 'dbabot does not start until that is corrected.' };
    return messageOf(error)
      .split('\n')
      .map((seen) =>
        must('Every runbook loads', undefined, false, { problem: 'A runbook does not load', ...finding, seen }),
      );
  }
}

const isBuiltIn = (name: string): boolean =>
  [...namesOf([...builtIn.runbooks, ...builtIn.lookups]), ...Object.keys(COMMANDS)].includes(name);

const renderArea = ({ area, checks }: Area): KnownBlock[] =>
  titled(text(area), [
    ...describePassed(checks),
    ...checks.filter(({ status }) => status !== 'pass').map(describeCheck),
  ]);
