/** The names that restored data goes by. */

import { must } from '../checks.js';
import { type Parameter, param } from '../parameters.js';
import type { Check } from '../plan.js';
import { some } from '../words.js';

export interface Target {
  /** Its name in the backup. */
  db: string;
  as: string;
  /** Only this table of it. */
  table?: string;
}

/** The shorter of the two engines' limits. */
const LONGEST_NAME_BYTES = 63;
const RESERVED =
  /^(mysql|sys|information_schema|performance_schema|mysql_innodb_cluster_metadata.*|admin|local|config)$/i;

export const newName = (description: string): Parameter<string> =>
  param.custom(
    { kind: 'name', description },
    `a name of up to ${LONGEST_NAME_BYTES} letters, digits, _ and -, and none that the server keeps for itself`,
    (text) =>
      /^[\p{L}\d_-]+$/u.test(text) && Buffer.byteLength(text) <= LONGEST_NAME_BYTES && !RESERVED.test(text)
        ? text
        : undefined,
  );

/** MongoDB, and MySQL on some file systems, take names that differ in case for the same. */
const isAmong = (name: string, names: string[]): boolean =>
  names.some((other) => other.toLowerCase() === name.toLowerCase());

/** Such as shop_restored, and then shop_restored_2. */
export function freeName(db: string, suffix: string, taken: string[]): string {
  for (let number = 1; ; number++) {
    const ending = `_${suffix}${number > 1 ? `_${number}` : ''}`;
    const letters = [...db];
    while (Buffer.byteLength(letters.join('') + ending) > LONGEST_NAME_BYTES) letters.pop();
    if (!isAmong(letters.join('') + ending, taken)) return letters.join('') + ending;
  }
}

export function nameTargets(databases: string[], as: string | undefined, taken: string[]): Target[] {
  const targets: Target[] = [];
  for (const db of databases)
    targets.push({ db, as: as ?? freeName(db, 'restored', [...taken, ...targets.map((target) => target.as)]) });
  return targets;
}

export function checkFree(names: string[], taken: string[], primary: string): Check {
  const used = names.filter((name) => isAmong(name, taken));
  return must('The new name is free', primary, used.length === 0, {
    problem: 'The new name is taken',
    expected: 'a name that no database has',
    seen: `${some(used)} exists`,
    remedy: 'Choose another with as=, or leave as= out. Nothing is ever loaded into a database that exists.',
  });
}

/** A database that holds a table or collection of this name is the run's own, and is not complete. */
export const markerOf = (run: string): string => `_dbabot_loading_${run}`;

export const describeUnmarked = (names: string[]): string =>
  `${some(names)} is fully loaded, and stays. If it still holds ${markerOf('…')}, drop that.`;
