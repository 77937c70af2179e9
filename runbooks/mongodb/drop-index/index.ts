import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { describeIndex, ID_INDEX } from '../../../adapters/mongodb/indexes.js';
import { type Findings, must, should } from '../../kit/checks.js';
import { defineDropIndex, type IndexFound, type IndexName } from '../../kit/indexes/define-drop.js';
import { namesOf } from '../../kit/words.js';
import { TO_INDEX, withDataReaders } from '../lib/data-account.js';
import { mongodb } from '../lib/engine.js';
import { buildsIndexes, surveyCollection, surveyThrough } from '../lib/through-primary.js';
import { countUses, drop, hide, namespaceOf, readUses, show, USE, verify } from './actions.js';

export const mongodbDropIndex = defineDropIndex(mongodb, {
  words: {
    hidden: 'hidden',
    use: USE,
    risk: "Queries that need it slow down, and one that names it in a hint fails. Each try for the collection's lock holds operations up for under a second.",
  },
  survey,
  ...{ countUses, hide, show, drop, verify },
});

async function survey(
  of: IndexName & { without: string[] },
  readers: MongoConnections,
): Promise<Findings & { found?: IndexFound }> {
  const { checks, facts, through } = await surveyThrough(of.without, TO_INDEX, readers);
  if (!through) return { checks, facts };
  const [primary, members] = [through.primary.name, namesOf(through.members.filter(buildsIndexes))];
  const { check, indexes = [] } = await surveyCollection(namespaceOf(of), primary, readers);
  const index = indexes.find(({ name }) => name === of.index);
  const found = { primary, members, replicas: namesOf(through.prompt.filter(buildsIndexes)), others: namesOf(indexes) };
  if (!index) return { checks: [...checks, check], facts, found };

  checks.push(
    check,
    must('The collection can do without it', undefined, index.name !== ID_INDEX && !index.isBuilding, {
      problem: 'This index cannot be dropped',
      expected: 'a finished index, other than that of _id',
      seen: index.isBuilding ? 'one that is being built' : 'that of _id',
      remedy: 'Name another with index=.',
    }),
    should('It expires nothing', undefined, index.expireAfterSeconds === undefined, {
      problem: 'The index expires documents',
      expected: 'no TTL index',
      seen: `one that deletes documents after ${index.expireAfterSeconds} s`,
      remedy: 'While it is hidden it still does. Once it is dropped, the collection grows.',
    }),
  );
  const own = {
    name: index.name,
    definition: describeIndex(index),
    isHidden: index.hidden ?? false,
    isUnique: index.unique ?? false,
    uses: await withDataReaders(readers.cluster, (data) => readUses(of, members, data)),
  };
  return { checks, facts, found: { ...found, index: own } };
}
