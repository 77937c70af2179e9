import type { Readers } from '../../../../adapters/mysql/connection.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import type { Survey } from '../../../kit/define.js';
import type { Roles } from '../../../kit/statement.js';
import { namesOf } from '../../../kit/words.js';
import { checkLeftOut } from '../switchover/live-checks.js';
import { checkSet } from './checks.js';
import { readSet } from './read.js';
import { roleFacts } from './targets.js';

/** For a team's own runbook: the set has to be healthy, and every member has to keep its role. */
export async function surveyMysqlRoles(readers: Readers, without: string[] = []): Promise<Survey<Roles>> {
  const set = await readSet(readers, { without });
  const { primary, replicas, members } = set;
  const leftOut = await Promise.all(without.map((name) => checkLeftOut(readers, name)));
  return {
    checks: [...checkSet(set), ...leftOut],
    facts: roleFacts(members),
    // Nobody waits for a delayed replica, and it is meant to be left as it is.
    found: primary && {
      primary: primary.name,
      replicas: namesOf(replicas.filter(({ channels }) => !channels[0]?.delaySeconds)),
    },
  };
}

/** Galera has no replicas. */
export const nameOfRole = ({ writable, galera }: Snapshot): string =>
  galera ? (writable ? 'writer' : 'standby') : writable ? 'primary' : 'replica';
