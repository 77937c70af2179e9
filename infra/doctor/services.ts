import { accessSync, constants, existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Client } from '@temporalio/client';
import { rootCause } from '@temporalio/common';
import { messageOf } from '../../adapters/errors.js';
import { count } from '../../adapters/units.js';
import { must, should } from '../../runbooks/kit/checks.js';
import type { Check } from '../../runbooks/kit/plan.js';
import { RunControl } from '../../workflows/client/run-control.js';
import { SLACK_QUEUE, WORKER_QUEUE } from '../../workflows/contract/temporal.js';
import { policyFor } from '../../workflows/policy/rules.js';
import { recordUse } from '../cli/operator.js';
import type { Config } from '../config/load.js';
import { hasSigningKey, loadSigner } from '../data-dir.js';
import { TEMPORAL, whyUnavailable } from '../servers/install.js';
import { answers, findTemporal, temporalClient } from '../temporal.js';
import { hasTrail, openAudit } from '../trail.js';

const ANSWER_MS = 5000;
const ACTIVITY_QUEUE = 2;
/** Temporal lists a poller for minutes after it has gone. One that lives asks again every minute. */
const POLL_INTERVAL_MS = 75_000;

export async function attempt(
  [title, problem]: [string, string],
  expected: string,
  remedy: string,
  work: () => unknown,
): Promise<Check> {
  try {
    await work();
    return { title, status: 'pass' };
  } catch (error) {
    return must(title, undefined, false, {
      problem,
      expected,
      seen: (error instanceof Error && rootCause(error)) || messageOf(error),
      remedy,
    });
  }
}

export async function checkTemporal(config: Config): Promise<Check[]> {
  const target = findTemporal(config);
  const client = target && temporalClient(config, target);
  if (!client || (!config.temporal.address && !(await answers(client)))) {
    const seen = await whyUnavailable(TEMPORAL);
    const finding = {
      expected: 'a program, or a way to install it',
      seen: seen ?? '',
      remedy: 'Or set temporal.address.',
    };
    return [
      must('"dbabot start" can run a Temporal server of its own', undefined, !seen, {
        problem: '"dbabot start" cannot run a Temporal server of its own',
        ...finding,
      }),
    ];
  }
  const { namespace } = config.temporal;
  const promptly = <Result>(ask: () => Promise<Result>): Promise<Result> =>
    client.withDeadline(Date.now() + ANSWER_MS, ask);
  const reached = await attempt(
    [`Temporal answers at ${target.address}`, `Temporal does not answer at ${target.address}`],
    'an answer',
    'Start it, or correct temporal.address, tls, ca and apiKey.',
    () => promptly(() => client.workflowService.getSystemInfo({})),
  );
  if (reached.status !== 'pass') return [reached];
  const known = await attempt(
    [`The namespace ${namespace} exists`, `The namespace ${namespace} cannot be used`],
    'a namespace that dbabot may use',
    `Create it with "temporal operator namespace create --namespace ${namespace}", or correct temporal.namespace.`,
    () => promptly(() => client.workflowService.describeNamespace({ namespace })),
  );
  if (known.status !== 'pass') return [reached, known];

  const running = async (role: string, name: string): Promise<Check> => {
    const ask = { namespace, taskQueue: { name }, taskQueueType: ACTIVITY_QUEUE };
    const { pollers } = await promptly(() => client.workflowService.describeTaskQueue(ask));
    const alive = pollers.some(
      ({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds) * 1000 < POLL_INTERVAL_MS,
    );
    return should(`A ${role} is running`, undefined, alive, {
      problem: `No ${role} is running`,
      expected: 'at least one',
      seen: 'none',
      remedy: `Run "dbabot start", or "dbabot ${role}".`,
    });
  };
  const [worker, bot] = [await running('worker', WORKER_QUEUE), await running('bot', SLACK_QUEUE)];
  return [
    reached,
    known,
    worker,
    bot,
    ...(worker.status === 'pass' && hasSigningKey(config) ? [await checkKey(client, config)] : []),
  ];
}

const checkKey = (client: Client, config: Config): Promise<Check> =>
  attempt(
    ['A worker accepts this signing key', 'No worker accepts this signing key'],
    'one key everywhere',
    'Give every process the same signingKey, and make sure that the worker still runs.',
    () => new RunControl(client, loadSigner(config)).inquire({ kind: 'health', clusters: [] }),
  );

export async function checkAudit(config: Config): Promise<Check[]> {
  let folder = config.dataDir;
  while (!existsSync(folder)) folder = dirname(folder);
  const writable = await attempt(
    [`${config.dataDir} can be written`, `${config.dataDir} cannot be written`],
    'a folder that this user may write',
    'Change its owner, or set dataDir.',
    () => accessSync(folder, constants.W_OK),
  );
  if (!hasTrail(config)) return [writable];
  const remedy = config.audit
    ? 'Create the database and its account with audit-grants.sql, and check audit.url, tls and ca.'
    : 'Make audit.db writable for this user, or restore it from a backup.';
  const opens = await attempt(
    ['The audit trail opens, and takes records', 'The audit trail does not open, or takes no records'],
    'a trail that can be written',
    remedy,
    async () => {
      const audit = await openAudit(config);
      await recordUse(audit, config, { words: ['doctor'] }).finally(() => audit.close());
    },
  );
  return [writable, opens];
}

export function checkPolicies({ policies, hasFallbackChannel }: Config): Check[] {
  const exceptions = policies.flatMap((policy) =>
    Object.keys(policy.perRunbook ?? {}).map((runbook) => ({
      ...policyFor(policy, runbook),
      name: `${policy.name}, for ${runbook}`,
    })),
  );
  return [...policies, ...exceptions].flatMap(
    ({ name, roles: { operator, approver, breakGlass }, approvals, channels }) => {
      const enough = (asker: string): boolean => new Set(approver.filter((id) => id !== asker)).size >= approvals;
      const hasGroup = approver.some((id) => id.startsWith('S'));
      return [
        must('Someone may ask for runs', name, operator.length > 0, {
          problem: 'Nobody may ask for runs',
          expected: 'at least one operator',
          seen: 'none',
          remedy: 'Add Slack IDs to roles.operator.',
        }),
        must('Every request can be approved', name, hasGroup || operator.every(enough), {
          problem: 'Some requests can never be approved',
          expected: `${count(approvals, 'approver')} other than whoever asks`,
          seen: `${count(approver.length, 'approver')} in all`,
          remedy: 'Add Slack IDs to roles.approver, or lower approvals.',
        }),
        ...(breakGlass.length > 0
          ? [
              should(
                'Breaking glass from the command line is announced',
                name,
                hasFallbackChannel || channels.length > 0,
                {
                  problem: 'Breaking glass from the command line is not announced',
                  expected: 'a channel to say it in',
                  seen: 'none',
                  remedy: 'Set slack.channel.',
                },
              ),
            ]
          : []),
      ];
    },
  );
}
