/** What a scratch server says of a change, and what follows from that. */
import { expect, test } from 'vitest';
import { Readers } from '../../../adapters/mysql/connection.js';
import { readClauses } from '../../../adapters/mysql/schema/clauses.js';
import { Rehearsal } from '../../../adapters/mysql/schema/trial.js';
import { scratchMysql } from '../../../adapters/mysql/scratch-server.js';
import { withScratch } from '../../../adapters/scratch.js';
import { findLosses } from '../../../runbooks/mysql/alter-table/loss.js';
import { obstaclesTo } from '../../../runbooks/mysql/alter-table/methods.js';
import { METHODS } from '../../../runbooks/mysql/alter-table/params.js';
import { withFolders } from '../../support/data.js';
import { useDirect } from '../../support/direct.js';

const world = useDirect({ setUp: (world) => withFolders(world) });

const DEFINITION = `CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(40) COLLATE utf8mb4_bin NOT NULL, amount INT,
  twice INT AS (amount * 2), kind ENUM('a', 'b'), UNIQUE KEY once (name), KEY by_amount (amount))`;

/** The change, the methods that can make it, and what it can lose. */
const CASES = [
  ['ADD COLUMN note TEXT', 'instant inplace copy'],
  ['ADD note INT NOT NULL', 'instant inplace'],
  ['ALTER amount SET DEFAULT 5', 'instant inplace copy'],
  ['RENAME COLUMN kind TO sort', 'instant inplace'],
  ['CHANGE name title VARCHAR(40) COLLATE utf8mb4_bin NOT NULL', 'instant inplace copy'],
  ["MODIFY kind ENUM('a', 'b', 'c')", 'instant inplace copy'],
  ['DROP COLUMN twice', 'instant inplace copy'],
  ['DROP kind', 'instant inplace copy', 'dropped kind'],
  ['ADD INDEX by_kind (kind), DROP INDEX by_amount', 'inplace rolling copy'],
  ['ADD INDEX (kind)', 'inplace rolling copy'],
  ['ADD INDEX lowered ((LOWER(name)))', 'copy'],
  ['ADD FULLTEXT words (name)', 'copy'],
  ['ADD UNIQUE KEY pair (amount, id)', 'inplace copy'],
  ['ADD UNIQUE KEY one (amount)', 'inplace copy', 'duplicates amount'],
  ['ADD UNIQUE KEY short (name(3))', 'inplace copy', 'duplicates name'],
  ['MODIFY id BIGINT', 'copy'],
  ['MODIFY id SMALLINT', 'copy', 'narrowed id, duplicates id'],
  ['MODIFY name VARCHAR(40) COLLATE utf8mb4_general_ci NOT NULL', 'copy', 'duplicates name'],
  ['MODIFY kind INT AS (id) STORED', 'copy', 'dropped kind'],
  ['ADD CONSTRAINT positive CHECK (amount > 0)', 'copy'],
  ['DROP PRIMARY KEY, ADD PRIMARY KEY (name)', 'inplace'],
];

test('each change gets its methods and its losses, and counts as done once it is made', async () => {
  const [cluster] = world.loaded.clusters;
  const recipe = await Readers.use(cluster, async (readers) => scratchMysql(cluster, await readers.of('db1'), {}));
  await withScratch(cluster, recipe, new AbortController().signal, async (server) => {
    const subject = { db: 'shop', table: 't', related: [], tablespaces: [], rules: {} };
    const tried = (change, definition = DEFINITION) => new Rehearsal(server, { ...subject, change, definition }).run();
    for (const [change, methods, losses = ''] of CASES) {
      const trial = await tried(change);
      expect(trial.verdict, `${change}: ${trial.error}`).toBe('feasible');
      const situation = {
        ...subject,
        ...trial,
        clauses: readClauses(change),
        rowVersions: 0,
        referrers: [],
        triggers: [],
        ahead: [],
      };
      expect
        .soft(METHODS.filter((method) => obstaclesTo(method, situation).length === 0).join(' '), change)
        .toBe(methods);
      expect
        .soft(
          findLosses(situation)
            .map(({ kind, names }) => `${kind} ${names}`)
            .join(', '),
          change,
        )
        .toBe(losses);
      expect.soft((await tried(change, trial.after.definition)).verdict, change).toBe('done');
    }
    // The name is taken, but by something else.
    for (const change of [
      'ADD COLUMN amount TEXT',
      'ADD INDEX by_amount (name)',
      'ADD COLUMN kind INT, ADD COLUMN note TEXT',
    ])
      expect.soft((await tried(change)).verdict, change).toBe('invalid');
  });
});
