/** A set that is about to take a bulk load through its primary. */
import type { Readers } from '../../../../adapters/mysql/connection.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import type { Findings } from '../../../kit/checks.js';
import { anyFailed } from '../../../kit/checks.js';
import type { Step } from '../../../kit/plan.js';
import { list } from '../../../kit/words.js';
import { checkDataAccount } from '../data-account.js';
import { checkSet } from '../set/checks.js';
import { readSet } from '../set/read.js';
import { awaitReplicas, type Paced } from './pacer.js';

export interface Destination {
  primary: Snapshot;
  members: Snapshot[];
  paced: Paced;
  /** What happens to the members other than the primary. */
  effects: string[];
}

export async function surveyDestination(
  readers: Readers,
  without: string[],
  privileges: string[],
): Promise<Findings & { destination?: Destination }> {
  const set = await readSet(readers, { without });
  const { primary, replicas, members } = set;
  const checks = checkSet(set);
  if (primary) checks.push(...(await checkDataAccount(readers.cluster, primary.name, privileges)));
  if (!primary || anyFailed(checks)) return { checks, facts: {} };

  const named = (delayed: boolean): string[] =>
    replicas.filter(({ channels: [channel] }) => Boolean(channel?.delaySeconds) === delayed).map(({ name }) => name);
  const say = (names: string[], what: string): string[] => (names.length > 0 ? [`${list(names)}: ${what}.`] : []);
  const effects = [
    ...say(named(false), 'the same, through replication'),
    ...say([...named(true), ...without], 'the same in time, but not waited for'),
  ];
  const facts = { Primary: `${primary.name} (${primary.uuid})` };
  return {
    checks,
    facts,
    destination: { primary, members, effects, paced: { primary: primary.name, replicas: named(false) } },
  };
}

export const awaitStep = (paced: Paced): Step | false =>
  paced.replicas.length > 0 && {
    ...awaitReplicas.call(`Wait until it has reached ${list(paced.replicas)}`, [], paced),
    undo: 'not-needed',
    cancelLeaves: `What ${paced.primary} has stays, and the replicas go on applying it.`,
  };
