/** What someone asked for. */

import type { Procedure } from '../../runbooks/kit/plan.js';

export interface Person {
  id: string;
  name: string;
}

export interface Fleet {
  /** The canary first. */
  clusters: string[];
  /** The runbook's own, without those of the fleet. */
  params: Record<string, string>;
  waveSize: number;
  soakMs?: number;
  /** How long an approval of the whole fleet is good for. */
  withinMs: number;
}

export interface RunRequest extends Procedure {
  id: string;
  /** Equal for requests that ask for the same thing. */
  fingerprint: string;
  reason?: string;
  requester: Person;
  requestedAt: string;
  channel: string;
  /** For a scheduled run. `zone` is the one in which the time was meant. */
  start?: { at: string; zone: string };
  /** The requester may act alone. It says where they asked. */
  breakGlass?: 'slack' | 'cli';
  /** For a run whose steps are other runs. `cluster` then holds the labels that chose them. */
  fleet?: Fleet;
  /** For one of those other runs: the fleet's run, and the plan that was approved with it. */
  partOf?: { run: string; planHash: string };
  /** A schedule in the config started it. That stands in for an approval, for as long as the config has it. */
  routine?: true;
}

const QUOTES = [
  ['"', '"', /["“”]/],
  ["'", "'", /['‘’]/],
  ['«', '»', /»/],
] as const;

/** An instant as people read it. A time parameter takes that too. */
const readable = (value: string): string =>
  value.replace(/^(\d{4}-\d\d-\d\d)T([\d:]{8})(?:\.000|(\.\d+))?Z$/, '$1 $2$3 UTC');

/** In quotes where a part of it could be read as another parameter, or as a quote of its own. */
function asTyped(value: string): string {
  if (!/(^|\s)["'`“”„‘’«]|\s\S*=|\s[-\u2010-\u2015\u2212]|\s\s/.test(value)) return value;
  const [open, close] = QUOTES.find(([, , closers]) => !closers.test(value)) ?? QUOTES[0];
  return open + value + close;
}

export function commandOf(request: Procedure & Pick<RunRequest, 'fleet' | 'breakGlass' | 'start'>): string {
  const { runbook, cluster, params, fleet, breakGlass, start } = request;
  const values = Object.entries(params).map(([name, value]) => `${name}=${asTyped(readable(value))}`);
  const words = [
    fleet && 'fleet',
    breakGlass && 'break-glass',
    runbook,
    cluster,
    ...values,
    start && `at=${readable(start.at)}`,
  ];
  return words.filter(Boolean).join(' ');
}

export const clustersOf = ({ cluster, fleet }: Pick<RunRequest, 'cluster' | 'fleet'>): string[] =>
  fleet?.clusters ?? [cluster];
