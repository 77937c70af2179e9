/** The operator's own programs, which move traffic and act on hosts. */

import { basename } from 'node:path';
import { type Hook, type HookName, memberOf, type Statement, secretsOf } from '../../adapters/cluster.js';
import { isInstalled, lastLine, Program } from '../../adapters/program.js';
import { digest } from '../../adapters/signer.js';
import { formatDuration } from '../../adapters/units.js';
import { type ActionContext, defineAction, requireNamed } from './action.js';
import type { Findings } from './checks.js';
import { must } from './checks.js';
import type { Cluster } from './cluster.js';
import type { Call, Outcome, Step } from './plan.js';
import { RESTORES_SERVICE, type Steps } from './steps.js';

interface ProgramArgs {
  hook: string;
  member: string;
  /** For `route`: the primary that `member` replaces. */
  previous?: string;
  /** More of its environment, without the prefix DBABOT_. */
  variables?: Record<string, string>;
}

interface HookArgs extends ProgramArgs {
  hook: HookName;
}

const TITLES: Record<HookName, (member: string) => string> = {
  drain: (member) => `Drain ${member}`,
  restore: (member) => `Undrain ${member}`,
  route: (member) => `Route writes to ${member}`,
  fence: (member) => `Fence ${member}`,
  stop: (member) => `Stop ${member}`,
  wipe: (member) => `Erase the data of ${member}`,
  start: (member) => `Start ${member}`,
  inspect: (member) => `Look at the host of ${member}`,
  backup: (member) => `Back up ${member}`,
  restoreBackup: (member) => `Restore the backup through ${member}`,
  deleteBackup: (member) => `Delete a backup of ${member}`,
  copyTable: (member) => `Copy a table on ${member}`,
};

const MEANINGS: Partial<Record<HookName, string>> = {
  drain: ', so it is drained',
  route: ', so writes go there',
  fence: ', so it is fenced',
  stop: ', so it is stopped',
  wipe: ', which erased its data',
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
  return { summary: `The ${args.hook} hook succeeded for ${args.member}${MEANINGS[args.hook] ?? ''}.` };
}

/** Runs a hook as part of a step, and returns the end of what it wrote. */
export async function hookOutput(args: HookArgs, context: ActionContext): Promise<string> {
  const { hooks, name } = context.cluster;
  const program = hooks[args.hook];
  if (!program) throw new Error(`This worker's config has no ${args.hook} hook for ${name}.`);
  return programOutput(program, args, context);
}

/** For any program of the operator's. `hook` is the name that it goes by. */
export async function programOutput(program: Hook, args: ProgramArgs, context: ActionContext): Promise<string> {
  const { hook: name, member } = args;
  requireNamed(context, [member]);
  // A program cannot be locked out as a connection can, so the best there is, is to confirm just before.
  await context.confirmCurrent();
  context.signal.throwIfAborted();
  const statement: Statement = { member, sql: `${name} hook: ${programOf(program)}`, at: new Date().toISOString() };
  context.log(statement);
  const { output, failure } = await run(program, args, context.cluster, context);
  statement.output = output;
  if (!failure) return output;
  statement.error = failure;
  throw failureOf(name, member, failure, output);
}

/** For a hook that only looks, and so is no step of a run. Returns what it wrote. */
export async function readHook(
  hook: HookName,
  member: string,
  cluster: Cluster,
  { variables, run: id = '' }: Pick<ProgramArgs, 'variables'> & { run?: string } = {},
): Promise<string> {
  const { output, failure } = await run(cluster.hooks[hook] as Hook, { hook, member, variables }, cluster, {
    run: id,
    signal: AbortSignal.timeout(LONGEST_LOOK_MS),
  });
  if (failure) throw failureOf(hook, member, failure, output);
  return output;
}

const failureOf = (name: string, member: string, failure: string, output: string): Error =>
  new Error(`The ${name} hook for ${member} ${failure}${output.trim() && `: ${lastLine(output)}`}`);

async function run(
  hook: Hook,
  { hook: name, member, previous, variables = {} }: ProgramArgs,
  cluster: Cluster,
  context: Pick<ActionContext, 'run' | 'signal'>,
): Promise<{ output: string; failure?: string }> {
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

const hookCall = (cluster: Cluster, args: HookArgs): Call =>
  runHook.call(hookTitle(cluster, args.hook, args.member), [args.member], args);

/** A step, if the cluster has that hook. `restore` undoes `drain`. */
export const hook =
  (
    name: 'drain' | 'restore' | 'route' | 'fence',
    member: string,
    { previous, ...more }: Partial<Step> & Pick<HookArgs, 'previous'> = {},
  ): Steps =>
  (cluster) =>
    cluster.hooks[name] && {
      ...hookCall(cluster, { hook: name, member, previous }),
      ...{
        drain: { undo: hookCall(cluster, { hook: 'restore', member }), keepsGoing: true },
        restore: RESTORES_SERVICE,
        route: RESTORES_SERVICE,
        fence: { undo: 'not-needed' as const, stands: true },
      }[name],
      ...more,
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
        problem: `The ${name} hook cannot be run`,
        expected: "an executable file on the worker's host",
        seen: `none at ${programOf(hook)}`,
        remedy: "Correct it in dbabot's config. A command with arguments is written as a list.",
      }),
    );
  }
  return findings;
}
