import type { z } from 'zod';
import type { EngineName } from './kit/cluster.js';
import { didYouMean } from './kit/nearest.js';
import { describeParameters, type ParameterInfo } from './kit/parameters.js';
import type { Procedure } from './kit/plan.js';
import { type Lookup, paramsFor, type Runbook, suits } from './kit/runbook.js';
import { some } from './kit/words.js';
import type { Place } from './reports/types.js';

/** What is known of a cluster without its credentials. */
export interface ClusterInfo {
  name: string;
  engine: EngineName;
  members: string[];
  proxies?: string[];
  labels?: Record<string, string>;
  variables?: string[];
}

/** A mistake in what someone typed. The message is for them. */
export class UsageError extends Error {
  constructor(
    message: string,
    readonly usage?: string,
    /** By parameter, what is wrong with it, for a form to say at that field. */
    readonly fields: Record<string, string> = {},
  ) {
    super(message);
  }
}

const MOST_LISTED = 30;

/** Finds a name whatever its letter case. Unless `guesses` is false, a misspelling is told what was meant. */
export function pick(what: string, typed: string, names: readonly string[], usage?: string, guesses = true): string {
  const name = names.find((candidate) => candidate.toLowerCase() === typed.toLowerCase());
  if (name !== undefined) return name;
  const choices = names.length > 0 ? ` Choose from ${some([...names], MOST_LISTED)}.` : ' There are none.';
  throw new UsageError(`There is no ${what} "${typed}".${(guesses && didYouMean(typed, names)) || choices}`, usage);
}

export function pickCluster<Info extends { name: string }>(
  typed: string | undefined,
  clusters: Info[],
  usage: string,
): Info {
  const names = clusters.map(({ name }) => name);
  if (typed === undefined) {
    throw new UsageError(`Name a cluster, such as ${names.slice(0, 5).join(' or ')}.`, usage);
  }
  return clusters[names.indexOf(pick('cluster', typed, names, usage))] as Info;
}

export function usageOf(runbook: Runbook | Lookup): string {
  const params = describeParameters(runbook.params).map(({ name, kind, required }) =>
    required ? `${name}=<${kind}>` : `[${name}=<${kind}>]`,
  );
  const ofRuns = 'plan' in runbook ? ['[reason=<text>]', ...(runbook.urgent ? [] : ['[at=<time>]'])] : [];
  return [runbook.name, '<cluster>', ...params, ...ofRuns].join(' ');
}

export interface ResolvedProcedure {
  procedure: Procedure;
  reason?: string;
  /** When to start, as typed. */
  at?: string;
  /** The parsed values, equal for requests that differ only in spelling. */
  meaning: unknown;
}

export function resolveProcedure(
  runbook: Runbook | Lookup,
  words: string[],
  typed: ReadonlyMap<string, string>,
  clusters: ClusterInfo[],
): ResolvedProcedure {
  const usage = usageOf(runbook);
  const known = describeParameters(runbook.params);
  const cluster = pickCluster(words[0], clusters, usage);
  if (!suits(runbook, cluster)) {
    throw new UsageError(`${runbook.name} is for ${runbook.engine} clusters, and ${cluster.name} is not one.`, usage);
  }
  if (words.length > 1) throw new UsageError(explainStrayWords(words.slice(1), known), usage);

  const params: Record<string, string> = {};
  for (const [name, value] of typed) {
    const names = [...known.map((info) => info.name), ...('plan' in runbook ? ['reason', 'at'] : [])];
    pick(`parameter of ${runbook.name} named`, name, names, usage);
    const info = known.find((candidate) => candidate.name === name);
    if (info) params[name] = normalise(info, value, cluster, usage);
  }
  const procedure = { runbook: runbook.name, cluster: cluster.name, params };
  const meaning = parseParameters(paramsFor(runbook, cluster), params, usage);
  return { procedure, reason: typed.get('reason'), at: typed.get('at'), meaning };
}

/** A lone word may be the first parameter's value, and two may be a name and its value. More than that is a guess. */
function explainStrayWords(words: string[], known: ReturnType<typeof describeParameters>): string {
  const [first = '', second] = words;
  const meant = second === undefined ? known[0] : known.find(({ name }) => name === first.toLowerCase());
  const hint =
    meant && words.length <= 2 && !meant.destructive
      ? `Did you mean ${meant.name}=${second ?? first}?`
      : 'Give each value with its name.';
  return `"${words.join(' ')}" is not name=value. ${hint}`;
}

/** For `plan`, which shows the cluster as it is now. */
export function resolvePreview(...typed: Parameters<typeof resolveProcedure>): Procedure {
  const { procedure, at } = resolveProcedure(...typed);
  if (at !== undefined) throw new UsageError('A plan is of the cluster as it is now, so it takes no at=.');
  return procedure;
}

export function parseParameters<Schema extends z.ZodObject>(
  schema: Schema,
  params: Record<string, string>,
  usage: string,
): z.output<Schema> {
  const parsed = schema.safeParse(params);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map(({ path, message, code }) => {
    const name = String(path[0]);
    const isMissing = params[name] === undefined;
    if (isMissing && code === 'custom') return `${name}=: expected ${message}.`;
    return isMissing ? `${name}= is required.` : `${name}=${params[name]}: expected ${message}.`;
  });
  const fields = parsed.error.issues.map(({ path, message }) => [path[0], `Expected ${message}.`]);
  throw new UsageError(problems.join(' '), usage, Object.fromEntries(fields));
}

/** The names that a parameter of the kind `member` or `members` takes. */
export const namesFor = ({ proxies }: Pick<ParameterInfo, 'proxies'>, cluster: ClusterInfo): string[] => [
  ...(proxies === 'only' ? [] : cluster.members),
  ...((proxies && cluster.proxies) || []),
];

function normalise(info: ParameterInfo, value: string, cluster: ClusterInfo, usage: string): string {
  const { kind, destructive, proxies } = info;
  const what = `${proxies === 'only' ? 'proxy' : 'member'} of ${cluster.name} named`;
  const member = (name: string): string => pick(what, name, namesFor(info, cluster), usage, !destructive);
  if (kind === 'member') return member(value);
  if (kind !== 'members') return value;
  const names = value.split(/[\s,]+/).filter(Boolean);
  return [...new Set((names.length > 0 ? names : [value]).map(member))].sort().join(',');
}

export const DIFF_USAGE = 'diff <cluster>[/member] [<cluster>[/member]]';

/** A cluster on its own is all its members. Beside another, it is its primary. */
export function resolvePlaces(words: string[], clusters: ClusterInfo[]): Place[] {
  const at = (typed: string | undefined, member?: string): Place => {
    const { name, members } = pickCluster(typed, clusters, DIFF_USAGE);
    return {
      cluster: name,
      member: member === undefined ? undefined : pick(`member of ${name} named`, member, members, DIFF_USAGE),
    };
  };
  const [first, second, third, extra] = words;
  if (extra !== undefined) throw new UsageError(`"${extra}" does not belong in this command.`, DIFF_USAGE);
  if (third !== undefined) return [at(first, second), at(first, third)];
  const place = (typed?: string): Place =>
    at(typed?.split('/')[0], typed?.includes('/') ? typed.slice(typed.indexOf('/') + 1) : undefined);
  const one = place(first);
  if (second === undefined) return one.member === undefined ? [one] : [{ cluster: one.cluster }, one];
  const isCluster = second.includes('/') || clusters.some(({ name }) => name.toLowerCase() === second.toLowerCase());
  const places = [one, isCluster ? place(second) : at(one.cluster, second)];
  if (new Set(places.map(({ cluster }) => pickCluster(cluster, clusters, DIFF_USAGE).engine)).size > 1)
    throw new UsageError('Those two are of different engines.', DIFF_USAGE);
  return places;
}
