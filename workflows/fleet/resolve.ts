import { param, schemaOf, type ValuesOf } from '../../runbooks/kit/parameters.js';
import { type Runbook, suits } from '../../runbooks/kit/runbook.js';
import {
  type ClusterInfo,
  parseParameters,
  pick,
  type ResolvedProcedure,
  resolveProcedure,
  UsageError,
} from '../../runbooks/resolve.js';
import type { Fleet } from '../contract/request.js';

export const FLEET_USAGE = 'fleet <runbook> <label:value,...> [name=value ...]';

const DEFAULT_WAVE = 5;
const LARGEST_WAVE = 50;
/** The audit trail keeps the labels where it keeps a cluster's name. */
const LONGEST_SELECTOR = 100;

const shape = {
  canary: param.string('The cluster that goes first, alone. Default: the first in the config.').optional(),
  wave: param
    .custom(
      { kind: 'number', description: `How many clusters then go at a time. Default: ${DEFAULT_WAVE}.` },
      `a number from 1 to ${LARGEST_WAVE}`,
      (text) => (/^[1-9]\d?$/.test(text) && Number(text) <= LARGEST_WAVE ? Number(text) : undefined),
    )
    .optional(),
  soak: param
    .duration('How long to wait after each wave. Its clusters must then still be healthy.', { min: '1s', max: '24h' })
    .optional(),
  within: param
    .duration('How long the approval is good for. No cluster starts later.', { min: '1s', max: '7d' })
    .default('8h'),
  except: param
    .custom({ kind: 'name', description: 'Clusters to leave out, separated by commas.' }, 'clusters', (text) =>
      text.split(/[\s,]+/).filter(Boolean),
    )
    .optional(),
};

export const fleetParams = schemaOf(shape);

/** No cluster's name has a colon. */
export const isSelector = (typed: string): boolean => typed.includes(':');

const labelsOf = ({ labels = {} }: ClusterInfo): string[] =>
  Object.entries(labels).map(([name, value]) => `${name}:${value}`.toLowerCase());

/** The clusters that have every one of the labels, and the labels in their one spelling. */
export function select<Info extends ClusterInfo>(
  typed: string,
  clusters: Info[],
  usage: string,
): { selector: string; selected: Info[] } {
  const known = [...new Set(clusters.flatMap(labelsOf))];
  const wanted = typed.split(/[\s,]+/).filter(Boolean);
  if (wanted.length === 0) throw new UsageError(`Name labels, such as ${known[0] ?? 'env:staging'}.`, usage);
  const labels = [...new Set(wanted.map((label) => pick('label', label, known, usage)))].sort();
  const selector = labels.join(',');
  if (selector.length > LONGEST_SELECTOR)
    throw new UsageError(`The labels have more than ${LONGEST_SELECTOR} characters together.`, usage);
  const selected = clusters.filter((cluster) => labels.every((label) => labelsOf(cluster).includes(label)));
  if (selected.length === 0) throw new UsageError(`No cluster has all of ${selector}.`, usage);
  return { selector, selected };
}

export function resolveFleet(
  runbook: Runbook,
  words: string[],
  typed: ReadonlyMap<string, string>,
  clusters: ClusterInfo[],
): ResolvedProcedure & { fleet: Fleet } {
  if (runbook.urgent || runbook.single)
    throw new UsageError(`${runbook.name} is for one cluster at a time.`, FLEET_USAGE);
  const { selector, selected } = select(words.join(','), clusters, FLEET_USAGE);
  const isOwn = ([name]: [string, string]): boolean => Object.hasOwn(fleetParams.shape, name);
  const own = Object.fromEntries([...typed].filter(isOwn));
  const options = parseParameters(fleetParams, own, FLEET_USAGE) as ValuesOf<typeof shape>;

  const among = (name: string, names: string[]): string =>
    pick('cluster in this fleet named', name, names, FLEET_USAGE);
  const engine = selected.find((cluster) => cluster.engine === runbook.fleetEngine)?.engine ?? runbook.engine;
  const suitable = selected.filter((cluster) => suits({ engine }, cluster)).map(({ name }) => name);
  const leftOut = (options.except ?? []).map((name) => among(name, suitable));
  const names = suitable.filter((name) => !leftOut.includes(name));
  if (names[0] === undefined)
    throw new UsageError(`That leaves no ${runbook.engine ?? 'other'} cluster with ${selector}.`, FLEET_USAGE);
  const canary = options.canary === undefined ? names[0] : among(options.canary, names);
  const ordered = [canary, ...names.filter((name) => name !== canary)];

  // Parameters that name a member have to fit every cluster.
  const others = new Map([...typed].filter((entry) => !isOwn(entry)));
  const [first] = ordered.map((name) => resolveProcedure(runbook, [name], others, clusters)) as [ResolvedProcedure];
  const { params } = first.procedure;
  const pace = { clusters: ordered, waveSize: options.wave ?? DEFAULT_WAVE, soakMs: options.soak };
  return {
    ...first,
    procedure: { runbook: runbook.name, cluster: selector, params: { ...params, ...own } },
    fleet: { ...pace, params, withinMs: options.within },
    meaning: [first.meaning, pace],
  };
}
