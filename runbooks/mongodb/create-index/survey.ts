import { isDeepStrictEqual } from 'node:util';
import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { describeIndex, describeKey, type Index } from '../../../adapters/mongodb/indexes.js';
import type { SetView } from '../../../adapters/mongodb/replica-set.js';
import { measure, nameOf } from '../../../adapters/mongodb/storage.js';
import { count } from '../../../adapters/units.js';
import { anyFailed, must } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import type { Check } from '../../kit/plan.js';
import { list, namesOf } from '../../kit/words.js';
import { TO_INDEX } from '../lib/data-account.js';
import { acknowledgers } from '../lib/health.js';
import { buildsIndexes, surveyCollection, surveyThrough, type Through } from '../lib/through-primary.js';
import { type BuildArgs, specOf } from './actions.js';
import type { Params } from './params.js';

export interface Building {
  args: BuildArgs;
  /** Those that could be the primary. */
  members: string[];
  /** They build it in their own time. */
  late: string[];
  bytes: number;
}

export async function survey(given: Params, readers: MongoConnections): Promise<Survey<Building>> {
  const { checks, facts, through } = await surveyThrough(given.without, TO_INDEX, readers);
  if (!through) return { checks };
  const [{ primary, members, prompt }, of] = [through, { db: given.collection.db, collection: given.collection.table }];
  const { check, indexes } = await surveyCollection(of, primary.name, readers);
  if (!indexes) return { checks: [...checks, check] };

  const { keys, unique, sparse, partial, quorum = 'voters' } = given;
  const name = given.name ?? Object.entries(keys).flat().join('_');
  const watched = namesOf([primary, ...prompt].filter(buildsIndexes));
  // As pairs, since whatever stores a plan may sort an object's fields.
  const args = { ...of, name, keys: Object.entries(keys), unique, sparse, partial, quorum, watched };
  const wanted = await specOf(args);
  const twin = indexes.find((index) => isSame(index, wanted) && !index.isBuilding && !index.hidden);
  const rival = indexes.find((index) => index.name === name || isSame(index, wanted));
  const own = { ...facts, [`Index ${name} of ${nameOf(of)}`]: twin || rival ? 'there' : 'not there' };
  if (twin) return { checks, facts: own, unchanged: `${nameOf(of)} has this index already: ${describeIndex(twin)}.` };

  checks.push(check, checkFree(rival), checkQuorum(primary.view, quorum, through));
  if (anyFailed(checks)) return { checks, facts: own };
  const [data] = (await measure(readers.of(primary.name), of)) ?? [];
  const late = [...namesOf(members.filter(buildsIndexes)).filter((each) => !watched.includes(each)), ...given.without];
  return { checks, facts: own, found: { args, members: namesOf(members), late, bytes: Number(data?.bytes ?? 0) } };
}

function isSame(index: Index, wanted: Index): boolean {
  // The server lists a text index under fields of its own.
  const hasKey = describeKey(index) === describeKey(wanted) || ('_fts' in index.key && index.name === wanted.name);
  return (
    hasKey &&
    (['unique', 'sparse'] as const).every((option) => Boolean(index[option]) === Boolean(wanted[option])) &&
    isDeepStrictEqual(index.partialFilterExpression, wanted.partialFilterExpression)
  );
}

const checkFree = (rival?: Index): Check =>
  must('No index is in its way', undefined, !rival, {
    problem: 'Another index is in the way',
    expected: 'none of that name, or with that definition',
    seen: rival
      ? `${describeIndex(rival)}${rival.isBuilding ? ', which is being built' : rival.hidden ? ', which is hidden' : ''}`
      : '',
    remedy: 'Give another name with name=, or drop that one with drop-index.',
  });

/** A build whose quorum is not met neither ends nor fails. */
function checkQuorum(view: SetView, quorum: BuildArgs['quorum'], { members }: Through): Check {
  const voters = view.seats.filter(({ votes, arbiter }) => votes > 0 && !arbiter);
  const able = acknowledgers(view).filter(({ buildsIndexes }) => buildsIndexes !== false);
  const needed = quorum === 'voters' ? voters.length : view.writeMajority;
  const unable = voters
    .filter((seat) => !able.includes(seat))
    .map(({ host, state, delayMs, buildsIndexes }) => {
      const why = buildsIndexes === false ? 'builds no indexes' : delayMs > 0 ? 'is delayed' : `is ${state}`;
      return `${members.find((member) => member.host === host)?.name ?? host} ${why}`;
    });
  const hint = quorum === 'voters' && able.length >= view.writeMajority ? ', or ask with quorum=majority' : '';
  return must('The commit quorum can be met', undefined, able.length >= needed, {
    problem: 'The commit quorum cannot be met',
    expected: `${count(needed, 'voting member')} that can build it now`,
    seen: `${able.length}, since ${list(unable)}`,
    remedy: `The build would wait without end. Bring them back${hint}.`,
  });
}
