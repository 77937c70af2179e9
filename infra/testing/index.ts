/** `dbabot/testing`: real servers on loopback to try a runbook on. What is exported here is promised for ever. */

import type { MongoClient } from 'mongodb';
import { Lab } from '../lab/lab.js';
import { MongoSet } from '../lab/mongo-set.js';
import { MysqlSet } from '../lab/mysql-set.js';
import { type Rehearsal, rehearse, type Stage } from './rehearse.js';

export type { Rehearsal, Stage } from './rehearse.js';

interface TestSet {
  /**
   * Plans the runbook in this file. Then it runs each step, runs it again if it is repeatable, undoes it if it has an
   * undo, and runs it once more. It throws if the plan is refused or a step fails. `after` is called after each stage.
   */
  rehearse(file: string | URL, params?: Record<string, string>, after?: (stage: Stage) => unknown): Promise<Rehearsal>;
  stop(): Promise<void>;
}

export interface MysqlTestSet extends TestSet {
  /** As root, once the member has all that the primary has. Default: db1, the primary. */
  sql<Row = Record<string, unknown>>(sql: string, member?: 'db1' | 'db2' | 'db3'): Promise<Row[]>;
}

export interface MongodbTestSet extends TestSet {
  /** As root. It follows the primary, which is m1. */
  client: MongoClient;
}

async function withLab<Own>(start: (lab: Lab) => Promise<{ config: object; own: Own }>): Promise<TestSet & Own> {
  const lab = new Lab();
  try {
    const { config, own } = await start(lab);
    return { ...own, rehearse: (...asked) => rehearse(lab.folder, config, ...asked), stop: () => lab.stop() };
  } catch (error) {
    await lab.stop();
    throw error;
  }
}

/** Three members with an empty database named shop. The accounts have the grants that `dbabot init` writes. */
export const startMysql = (): Promise<MysqlTestSet> =>
  withLab(async (lab) => {
    const set = await MysqlSet.start(lab);
    const sql = async <Row>(text: string, member = 'db1'): Promise<Row[]> => {
      if (member !== 'db1') await set.awaitInStep(set.member('db1'), [set.member(member)]);
      return set.member(member).sql<Row>(text);
    };
    await sql('DROP TABLE shop.orders');
    return { config: set.config, own: { sql } };
  });

/** Three members. The data account may also read and write any database. */
export const startMongodb = (): Promise<MongodbTestSet> =>
  withLab(async (lab) => {
    const set = await MongoSet.start(lab);
    await set.client
      .db('admin')
      .command({ grantRolesToUser: 'dbabot_data', roles: ['readWriteAnyDatabase'], writeConcern: { w: 3 } });
    return { config: set.config, own: { client: set.client } };
  });
