/** A role that an account holds for a time. */

import { setTimeout as sleep } from 'node:timers/promises';
import { Superseded, sentenceOf } from '../../../adapters/errors.js';
import { type ActionContext, Unsettled } from '../action.js';
import type { Figure, Outcome } from '../plan.js';
import { list } from '../words.js';

export const LONGEST_ACCESS = '30d';

/** On MySQL, `at` is a host. On MongoDB it is a database. */
export interface Principal {
  name: string;
  at: string;
}

export interface Grant {
  account: Principal;
  role: Principal;
}

export const nameOfPrincipal = ({ name, at }: Principal): string => `${name}@${at}`;

/** Such as `alice`, `alice@10.%` or `'alice'@'10.%'`. */
export function parsePrincipal(text: string): { name: string; at?: string } {
  const [, name = text, at] = /^(.+)@([^@]+)$/.exec(text) ?? [];
  const bare = (part: string): string => part.replace(/^['"`‘’“”](.*)['"`‘’“”]$/, '$1');
  return { name: bare(name), at: at && bare(at) };
}

/** Longer than a switchover or an election takes. */
const QUIET_MS = 20_000;
const AGAIN_MS = 1000;

/** Tries until `attempt` succeeds. A failure that lasts is passed to `giveUp`, unless people have been told already. */
export async function keepTrying<Result>(
  context: ActionContext,
  attempt: () => Promise<Result>,
  giveUp: (cause: string) => Error = (cause) => new Error(cause),
): Promise<Result> {
  for (const began = performance.now(); ; await sleep(AGAIN_MS, undefined, { signal: context.signal })) {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof Superseded || context.signal.aborted) throw error;
      if (!context.patient && performance.now() - began > QUIET_MS) throw giveUp(sentenceOf(error));
      context.progress({ text: `to try again: ${sentenceOf(error)}`, waiting: true });
    }
  }
}

/** The run then needs attention, and goes on trying. */
export const stillHeld =
  ({ account, role }: Grant) =>
  (cause: string): Error =>
    new Unsettled(
      `${nameOfPrincipal(account)} may still have ${nameOfPrincipal(role)}, and dbabot goes on trying to take it back. ${cause}`,
    );

/** `later` are the members that are down or delayed. */
export function revoked({ account }: Grant, members: string[], later: string[], figures: Figure[] = []): Outcome {
  const pending = { label: `On ${list(later)}`, text: 'down or delayed, so the role goes when replication gets there' };
  return {
    summary: `${nameOfPrincipal(account)} does not have it on ${list(members.filter((name) => !later.includes(name)))}.`,
    figures: later.length > 0 ? [...figures, pending] : figures,
  };
}
