/** What the commands have in common in reading their words. */
import type { KnownBlock } from '@slack/types';
import type { Runbook } from '../../runbooks/kit/runbook.js';
import { pickCluster, UsageError } from '../../runbooks/resolve.js';
import type { RunRef } from '../../workflows/client/run-reader.js';
import { isSelector, select } from '../../workflows/fleet/resolve.js';
import { pinTimes } from '../../workflows/policy/moment.js';
import type { ClusterPolicy } from '../../workflows/policy/rules.js';
import { ANY_ROLE } from '../access.js';
import type { Conversation } from '../conversation.js';
import type { Command } from '../grammar.js';

export type Handler = (conversation: Conversation, command: Command, usage: string) => Promise<KnownBlock[]>;

/** Returns the one word that a command takes, and refuses whatever else was typed. */
export function argumentOf(
  { words, params }: Command,
  usage: string,
  allowed: { words: number; params?: readonly string[] },
): string | undefined {
  const extra = words[allowed.words] ?? [...params.keys()].find((name) => !allowed.params?.includes(name))?.concat('=');
  if (extra !== undefined) throw new UsageError(`"${extra}" does not belong in this command.`, usage);
  return words[0];
}

export const inOwnZone = (
  { bot, person }: Pick<Conversation, 'bot' | 'person'>,
  runbook: Pick<Runbook, 'params'>,
  typed: ReadonlyMap<string, string>,
): Promise<ReadonlyMap<string, string>> => pinTimes(runbook, typed, () => bot.access.zoneOf(person));

export async function runOf(
  { bot }: Conversation,
  command: Command,
  usage: string,
  params?: string[],
): Promise<RunRef> {
  const id = argumentOf(command, usage, { words: 1, params });
  if (id === undefined) throw new UsageError('Name a run by the ID on its card.', usage);
  return bot.reader.find(id);
}

/** One cluster by its name, or several by their labels. */
export const clustersNamed = (typed: string | undefined, all: ClusterPolicy[], usage: string): ClusterPolicy[] =>
  typed !== undefined && isSelector(typed) ? select(typed, all, usage).selected : [pickCluster(typed, all, usage)];

/**
 * The clusters that a list covers: those that were named, or all on which the person has a role. Nothing stands for
 * everything, which includes the records of fleets and of no cluster.
 */
export async function scopeOf(
  { bot, person }: Conversation,
  typed: string | undefined,
  usage: string,
): Promise<string[] | undefined> {
  if (typed !== undefined) {
    const named = clustersNamed(typed, bot.clusters, usage);
    await bot.access.require(person, named, ANY_ROLE);
    return named.map(({ name }) => name);
  }
  const visible = await bot.access.visible(person, bot.clusters);
  return visible.length === bot.clusters.length ? undefined : visible.map(({ name }) => name);
}
