/** What only the host can tell, through the cluster's `inspect` hook. */

import type { Cluster } from '../../kit/cluster.js';
import { readHook } from '../../kit/hooks.js';
import { given, orUnseen, type Problem, type Rules, Unseen, type Verdict } from './rule.js';

export type Host = Record<string, string>;

export const parseHost = (output: string): Host =>
  Object.fromEntries(
    [...output.matchAll(/^\s*(\w+)[ \t]*=[ \t]*(\S.*?)\s*$/gm)].map(([, key = '', value = '']) => [
      key.toLowerCase(),
      value.toLowerCase(),
    ]),
  );

export async function inspectHost(cluster: Cluster, member: string): Promise<Host | Unseen> {
  if (!cluster.hooks.inspect) return new Unseen('the cluster has no inspect hook');
  return orUnseen(readHook('inspect', member, cluster).then(parseHost));
}

export const hostSetting = (host: Host | Unseen, key: string, judge: (value: string) => Verdict): Verdict =>
  given(host, ({ [key]: value }) =>
    value === undefined ? new Unseen(`the inspect hook did not print ${key}`) : judge(value),
  );

const advise = (evidence: string, remedy: string): Problem => ({ severity: 'advice', evidence, remedy });

const numeric = (host: Host | Unseen, key: string, judge: (value: number) => Verdict): Verdict =>
  hostSetting(host, key, (value) =>
    /^-?\d+$/.test(value) ? judge(Number(value)) : new Unseen(`the inspect hook's ${key} is no number`),
  );

/** The kernel's own file lists every mode, with the one in force in brackets. */
export const hugePages = (host: Host | Unseen): Verdict =>
  hostSetting(host, 'transparent_hugepages', (value) => {
    const mode = /\[(\w+)\]/.exec(value)?.[1] ?? value;
    return (
      mode !== 'never' &&
      advise(`Transparent huge pages are "${mode}".`, 'Set them to never. They cause stalls, and inflate memory.')
    );
  });

export const hostRules: Rules<{ host: Host | Unseen }> = {
  swappiness: ({ host }) =>
    numeric(
      host,
      'swappiness',
      (value) =>
        value !== 1 &&
        advise(`vm.swappiness is ${value}.`, 'Set it to 1, so that the host swaps only rather than kill.'),
    ),
  'oom-score': ({ host }) =>
    numeric(
      host,
      'oom_score_adj',
      (value) =>
        value > -800 &&
        advise(
          `The server's oom_score_adj is ${value}.`,
          'Set OOMScoreAdjust=-800 in its unit, so that others are killed first.',
        ),
    ),
};
