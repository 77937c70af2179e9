/** The operator's own programs, which move traffic and act on hosts. */
import { basename } from 'node:path';
import { type Hook, type HookName, memberOf, type Statement, secretsOf } from '../adapters/cluster.js';
import { isInstalled, lastLine, Program } from '../adapters/program.js';
import { digest } from '../adapters/signer.js';
import { formatDuration } from '../adapters/units.js';
import type { Call, Outcome, Step } from '../workflows/contract.js';
import { must } from './checks.js';
import { type ActionContext, type Cluster, defineAction, type Findings, requireNamed } from './runbook.js';

interface HookArgs {
  hook: HookName;
  member: string;
  /** For `route`: the primary that `member` replaces. */
  previous?: string;
  /** More of its environment, without the prefix DBABOT_. */
  variables?: Record<string, string>;
}

const TITLES: Record<HookName, (member: string) => string> = {
  drain: (member) => `Take traffic off ${member}`,
  restore: (member) => `Let traffic back onto ${member}`,
  route: (member) => `Route writes to ${member}`,
  fence: (member) => `Make sure that ${member} stays away`,
  stop: (member) => `Stop ${member}`,
  wipe: (member) => `Erase the data of ${member}`,
  start: (member) => `Start ${member}`,
  inspect: (member) => `Look at the host of ${member}`,
  backup: (member) => `Back up ${member}`,
  restoreBackup: (member) => `Restore the backup through ${member}`,
  deleteBackup: (member) => `Delete a backup of ${member}`,
};

/** Someone is waiting for the answer. */
const LONGEST_LOOK_MS = 15_000;

const programOf = ({ command: [program = ''] }: Hook): string => program;

function variablesOf(prefix: string, cluster: Cluster, name?: string): Record<string, string> {
  if (name === undefined) return {};
  const { host, port } = memberOf(cluster, name).address;
  return { [`${prefix}_MEMBER`]: name, [`${prefix}_HOST`]: host, [`${prefix}_PORT`]: String(port) };
}

export async function invokeHook(args: HookArgs, context: ActionContext): Promise<Outcome> {
  await hookOutput(args, context);
  return { summary: `The ${args.hook} hook succeeded for ${args.member}.` };
}

/** Runs a hook as part of a step, and returns the end of what it wrote. */
export async function hookOutput(args: HookArgs, context: ActionContext): Promise<string> {
  const [{ cluster }, { hook: name, member }] = [context, args];
  const hook = cluster.hooks[name];
  if (!hook) throw new Error(`This worker's config has no ${name} hook for ${cluster.name}.`);
  requireNamed(context, [member]);
  // A program cannot be locked out as a connection can, so the best there is, is to confirm just before.
  await context.confirmCurrent();
  context.signal.throwIfAborted();

  const statement: Statement = { member, sql: `${name} hook: ${programOf(hook)}`, at: new Date().toISOString() };
  context.log(statement);
  const { output, failure } = await run(args, cluster, context);
  statement.output = output;
  if (!failure) return output;
  statement.error = failure;
  throw failureOf(name, member, failure, output);
}

/** For a hook that only looks, and so is no step of a run. Returns what it wrote. */
export async function readHook(hook: HookName, member: string, cluster: Cluster): Promise<string> {
  const { output, failure } = await run({ hook, member }, cluster, {
    run: '',
    signal: AbortSignal.timeout(LONGEST_LOOK_MS),
  });
  if (failure) throw failureOf(hook, member, failure, output);
  return output;
}

const failureOf = (name: HookName, member: string, failure: string, output: string): Error =>
  new Error(`The ${name} hook for ${member} ${failure}${output.trim() && `: ${lastLine(output)}`}`);

async function run(
  { hook: name, member, previous, variables = {} }: HookArgs,
  cluster: Cluster,
  context: Pick<ActionContext, 'run' | 'signal'>,
): Promise<{ output: string; failure?: string }> {
  const hook = cluster.hooks[name] as Hook;
  const program = await Program.start({
    command: hook.command,
    cwd: hook.folder,
    secrets: secretsOf(cluster),
    env: {
      ...Object.fromEntries(Object.entries(hook.env).map(([variable, value]) => [variable, value.reveal()])),
      ...Object.fromEntries(Object.entries(variables).map(([variable, value]) => [`DBABOT_${variable}`, value])),
      DBABOT_HOOK: name,
      DBABOT_RUN: context.run,
      DBABOT_CLUSTER: cluster.name,
      ...variablesOf('DBABOT', cluster, member),
      ...variablesOf('DBABOT_PREVIOUS', cluster, previous),
    },
  });
  const timeout = AbortSignal.timeout(hook.timeoutMs);
  const kill = (): void => program.kill();
  for (const signal of [timeout, context.signal]) signal.addEventListener('abort', kill);
  const { ok, how, output } = await program.ended;
  for (const signal of [timeout, context.signal]) signal.removeEventListener('abort', kill);

  if (ok) return { output };
  return { output, failure: timeout.aborted ? `was ended after ${formatDuration(hook.timeoutMs)}` : how };
}

export const runHook = defineAction('hook', invokeHook);

export function hookTitle(cluster: Cluster, name: HookName, member: string): string {
  const hook = cluster.hooks[name];
  return `${TITLES[name](member)} (${name} hook${hook ? `, ${basename(programOf(hook))}` : ''})`;
}

export const hookCall = (cluster: Cluster, args: HookArgs): Call =>
  runHook.call(hookTitle(cluster, args.hook, args.member), [args.member], args);

/** Each gives a step if the cluster has that hook. */
export const hooks = {
  drain: (cluster: Cluster, member: string): Step | undefined =>
    cluster.hooks.drain && {
      ...hookCall(cluster, { hook: 'drain', member }),
      undo: hookCall(cluster, { hook: 'restore', member }),
      keepsGoing: true,
    },
  restore: (cluster: Cluster, member: string): Step | undefined =>
    cluster.hooks.restore && {
      ...hookCall(cluster, { hook: 'restore', member }),
      undo: 'not-needed',
      restoresService: true,
    },
  route: (cluster: Cluster, member: string, previous?: string): Step | undefined =>
    cluster.hooks.route && {
      ...hookCall(cluster, { hook: 'route', member, previous }),
      undo: 'not-needed',
      restoresService: true,
    },
};

/** A hook that is missing would otherwise be found out only after the point of no return. */
export async function surveyHooks(cluster: Cluster, names: HookName[]): Promise<Findings> {
  const findings: Findings = { checks: [], facts: {} };
  for (const name of names) {
    const hook = cluster.hooks[name];
    if (!hook) continue;
    findings.facts[`${name} hook`] = `${programOf(hook)} (${digest(hook.command).slice(0, 8)})`;
    findings.checks.push(
      must(`The ${name} hook can be run`, undefined, await isInstalled(programOf(hook)), {
        expected: "an executable file on the worker's host",
        seen: `none at ${programOf(hook)}`,
        remedy: "Correct it in dbabot's config. A command with arguments is written as a list.",
      }),
    );
  }
  return findings;
}
