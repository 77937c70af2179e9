/** Which member goes when, and behind which gate. */

import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import type { Disk } from '../../../adapters/mongodb/storage.js';
import type { Check, Facts, Gate, Step } from '../../../workflows/contract.js';
import { must, should } from '../../checks.js';
import { hooks } from '../../hooks.js';
import { behind, present } from '../../steps.js';
import { acknowledgers } from '../health.js';
import { CATCH_UP_SECONDS, release, stepDown, successorsIn } from '../step-down.js';
import { type DataMember, factsOf, type ReplicaSet } from '../topology.js';
import { compactMember, stopCompact } from './actions.js';
import type { Entry } from './space.js';
import { type SurveyArgs, surveyProbe } from './survey.js';

export interface Turn {
  set: ReplicaSet;
  member: DataMember;
  entries: Entry[];
  disk: Disk;
}

export const isPrimary = ({ member }: Turn): boolean => member.view.self.state === 'PRIMARY';
const hasWork = ({ entries }: Turn): boolean => entries.some(({ skip }) => !skip);
const isStuck = (turn: Turn): boolean => isPrimary(turn) && successorsIn(turn.member.view).length === 0;

/** Shard by shard, the members that matter least first. Every primary comes after every secondary. */
export function order(turns: Turn[]): Turn[] {
  const sets = [...new Set(turns.map(({ set }) => set))];
  const weight = ({ member }: Turn): number => (member.view.self.hidden ? -1 : member.view.self.priority);
  return turns
    .filter((turn) => hasWork(turn) && !isStuck(turn))
    .toSorted(
      (a, b) =>
        Number(isPrimary(a)) - Number(isPrimary(b)) ||
        sets.indexOf(a.set) - sets.indexOf(b.set) ||
        weight(a) - weight(b),
    );
}

export function checkTurns(all: Turn[], taken: Turn[]): Check[] {
  const handOver = all
    .filter((turn) => hasWork(turn) && isPrimary(turn))
    .map((turn) =>
      (taken.length > 0 ? should : must)('Another member can take over', turn.member.name, !isStuck(turn), {
        expected: 'a healthy secondary with a priority above 0',
        seen: 'none',
        remedy: `${turn.member.name} is not compacted, since a primary never is.`,
      }),
    );
  const slack = taken.map(({ member: { name, view } }) => {
    const others = acknowledgers(view).filter((seat) => seat !== view.self);
    return should('Majority writes can do without it', name, others.length >= view.writeMajority, {
      expected: `${view.writeMajority} other members to acknowledge them`,
      seen: String(others.length),
      remedy: 'If it lags while it is compacted, majority writes wait for it.',
    });
  });
  return [...handOver, ...slack];
}

interface Setting {
  title: string;
  list: string;
  sets: ReplicaSet[];
  without: string[];
  cluster: MongoCluster;
  hookFacts: Facts;
}

const BACKUP = 'I confirm that there is a recent backup.';

export function stepsFor(turns: Turn[], setting: Setting): Step[] {
  const { title, list, sets, without, cluster, hookFacts } = setting;
  const gateOn = (watched: ReplicaSet[], words: Pick<Gate, 'title' | 'confirm' | 'onRefusal'>): Gate => ({
    ...words,
    probe: surveyProbe.name,
    args: { sets: watched.map(({ label }) => label), without } satisfies SurveyArgs,
    facts: Object.assign({}, ...watched.map(factsOf), hookFacts),
  });

  return turns.flatMap((turn, index): Step[] => {
    const { name: member, version } = turn.member;
    const { roster, label } = turn.set;
    const frozen = isPrimary(turn);
    const words = frozen ? `Compact ${member} as a secondary, then let it be elected again` : `Compact ${member}`;
    const compacting: Step = {
      ...compactMember.call(words, [member], { member, version, roster, list, frozen }),
      undo: stopCompact.call(`Stop the compact on ${member}`, [member], { member }),
      undoneAs: 'stopped',
    };
    const working = present([hooks.drain(cluster, member), compacting, hooks.restore(cluster, member)]).map(
      (step, at, all) => (at === all.length - 1 ? { ...step, checkpoint: true } : step),
    );
    const first = index === 0;
    if (!frozen) return first ? behind(gateOn(sets, { title, confirm: BACKUP, onRefusal: 'undo' }), working) : working;

    const pause = `Writes to ${label} pause for an election, and for up to ${CATCH_UP_SECONDS} s more if a secondary has to catch up.`;
    const steppingDown: Step = {
      ...stepDown.call(`Step ${member} down`, [member], { member, roster }),
      undo: release.call(`Let ${member} be elected again`, [member], { member }),
      undoneAs: 'it can be elected again',
      keepsGoing: true,
      promotes: [],
      gate: first
        ? gateOn(sets, { title, confirm: `${pause} ${BACKUP}`, onRefusal: 'undo' })
        : gateOn([turn.set], { title: `Step ${member} down and compact it`, confirm: pause, onRefusal: 'partial' }),
    };
    return [steppingDown, ...working];
  });
}
