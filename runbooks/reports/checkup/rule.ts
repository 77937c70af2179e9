/** A rule is a pure function over a snapshot. This is what it may say, and how that becomes a checkup. */
import { messageOf } from '../../../adapters/errors.js';
import type { Checkup, Finding } from '../types.js';

/** Stands in a snapshot for what could not be read, and is what a rule answers that needed it. */
export class Unseen {
  constructor(readonly why: string) {}
}

export const orUnseen = <Value>(reading: Promise<Value>): Promise<Value | Unseen> =>
  reading.catch((error: unknown) => new Unseen(messageOf(error)));

/** Without a subject, it is about the member that the rule was given. */
export type Problem = Omit<Finding, 'rule' | 'subject'> & { subject?: string };

export type Verdict = Problem | Problem[] | Unseen | false | undefined;

export type Rules<Snapshot> = Record<string, (snapshot: Snapshot) => Verdict>;

/** Judges a part of a snapshot, if it could be read. */
export const given = <Part>(part: Part | Unseen, judge: (part: Part) => Verdict): Verdict =>
  part instanceof Unseen ? part : judge(part);

export interface Result {
  rule: string;
  subject: string;
  verdict: Verdict;
}

export const apply = <Snapshot>(rules: Rules<Snapshot>, subject: string, snapshot: Snapshot | Unseen): Result[] =>
  Object.entries(rules).map(([rule, judge]) => ({ rule, subject, verdict: given(snapshot, judge) }));

const SEVERITIES: Finding['severity'][] = ['critical', 'warning', 'advice'];

/** What several members have alike is said once. */
function merged<Item extends { subject: string }>(
  items: Item[],
  mayMerge: (item: Item) => boolean = () => true,
): Item[] {
  const alike = new Map<string, Item>();
  for (const item of items) {
    const key = JSON.stringify({ ...item, subject: mayMerge(item) ? '' : item.subject });
    const earlier = alike.get(key);
    alike.set(key, earlier ? { ...earlier, subject: `${earlier.subject}, ${item.subject}` } : item);
  }
  return [...alike.values()];
}

export function conclude(cluster: string, all: Result[], silenced: string[]): Checkup {
  const results = all.filter(({ rule }) => !silenced.includes(rule));
  const members = new Set(results.map(({ subject }) => subject));
  const findings = results.flatMap(({ rule, subject, verdict }) =>
    verdict instanceof Unseen ? [] : [verdict || []].flat().map((problem): Finding => ({ rule, subject, ...problem })),
  );
  const notChecked = results.flatMap(({ rule, subject, verdict }) =>
    verdict instanceof Unseen ? [{ rule, subject, why: verdict.why }] : [],
  );
  const notPassed = new Set([...findings, ...notChecked].map(({ rule }) => rule));
  return {
    cluster,
    findings: merged(findings, ({ subject }) => members.has(subject)).sort(
      (a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity),
    ),
    omitted: {},
    notChecked: merged(notChecked),
    passed: [...new Set(results.map(({ rule }) => rule))].filter((rule) => !notPassed.has(rule)),
    silenced: [...new Set(all.map(({ rule }) => rule))].filter((rule) => silenced.includes(rule)),
  };
}

/** For Slack and Temporal, which have no room for a finding on each of thousands of tables. */
export function abridge(checkup: Checkup, perRule: number): Checkup {
  const seen = new Map<string, number>();
  const findings = checkup.findings.filter(
    ({ rule }) => (seen.set(rule, (seen.get(rule) ?? 0) + 1).get(rule) as number) <= perRule,
  );
  const omitted = [...seen].filter(([, amount]) => amount > perRule).map(([rule, amount]) => [rule, amount - perRule]);
  return { ...checkup, findings, omitted: Object.fromEntries(omitted) };
}
