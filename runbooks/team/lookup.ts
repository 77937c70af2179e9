/** A YAML file that has only a query. */

import { count } from '../../adapters/units.js';
import { inBrief } from '../kit/checks.js';
import { defineLookup } from '../kit/define.js';
import type { Lookup } from '../kit/runbook.js';
import { linesIn, list } from '../kit/words.js';
import { bindingsOf, dialectOf, membersOn, showValue } from './dialect.js';
import type { Written } from './written.js';

const MOST_ROWS = 100;
const MOST_COLUMNS = 20;
const LONGEST_CELL = 200;

export const lookupFrom = (written: Written, { on, text, db }: NonNullable<Written['query']>): Lookup =>
  defineLookup({
    ...written,
    async look(values, cluster) {
      const dialect = dialectOf(written.engine);
      // A set in trouble can still be asked.
      const { found: roles, checks } = await dialect.engine.read(cluster, (readers) => dialect.surveyRoles(readers));
      const failed = checks.find(({ status }) => status === 'fail');
      if (!roles && !Object.hasOwn(written.params, on))
        throw new Error(`The primary of ${cluster.name} is not known. ${failed ? inBrief(failed) : ''}`);

      const members = membersOn(on, roles ?? { primary: '', replicas: [] }, values);
      const found: Record<string, unknown>[] = [];
      for (const member of members) {
        const rows = await dialect.query(
          cluster,
          member,
          { text: text as never, db, values: bindingsOf(written, values) },
          MOST_ROWS + 1,
        );
        found.push(...rows.map((row) => (members.length > 1 ? { member, ...row } : row)));
      }
      const all = [...new Set(found.flatMap(Object.keys))];
      const columns = all.slice(0, MOST_COLUMNS);
      const cell = (value: unknown): string =>
        showValue(value).replace(new RegExp(`^(.{${LONGEST_CELL}}).+`, 'su'), '$1…');
      return {
        title: `${written.name} on ${cluster.name}`,
        items: [],
        table: { columns, rows: found.slice(0, MOST_ROWS).map((row) => columns.map((column) => cell(row[column]))) },
        notes: linesIn([
          `${found.length > MOST_ROWS ? `The first ${MOST_ROWS} rows` : count(found.length, 'row')}, from ${list(members) || 'no member'}.`,
          all.length > MOST_COLUMNS && `Only the first ${MOST_COLUMNS} columns are shown.`,
        ]),
      };
    },
  });
