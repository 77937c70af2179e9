/** The keys of a YAML runbook. */

import { z } from 'zod';
import { durationSchema } from '../../runbooks/kit/parameters.js';
import { readExpectation } from '../../runbooks/team/condition.js';
import { command } from './hooks.js';
import { flag, listOf, oneOf, section, text, withShorthand } from './values.js';

const on = text('primary, replicas, all, or a member parameter').default('primary');
const sql = text('one SQL statement');
const mongoCommand = z.record(z.string(), z.unknown(), { error: 'a MongoDB command, such as { count: carts }' });
const db = text('the name of a database').optional();

const statement = { sql: sql.optional(), command: mongoCommand.optional(), db };

const condition = {
  ...statement,
  field: text('a column, or a path in the answer').optional(),
  expect: text('a value, or a comparison such as "< 5"').refine(readExpectation, {
    error: 'a value, or a comparison with a number, such as "< 5"',
  }),
};

const parameter = section({
  type: oneOf('string', 'integer', 'boolean', 'choice', 'duration', 'size', 'time', 'member', 'members'),
  help: text('a sentence on what it is for'),
  default: text('a value, as one would type it').optional(),
  optional: flag.optional(),
  min: text('a number or a duration').optional(),
  max: text('a number or a duration').optional(),
  choices: listOf('values', text('a value'), /,\s*/).optional(),
});

const undo = withShorthand(
  (value) => (Array.isArray(value) ? { run: value } : { sql: value }),
  section({ ...statement, run: command.optional() }),
  { lists: true },
);

const step = section({
  title: text('a few words on what it does'),
  on,
  ...statement,
  run: command.optional(),
  undo: undo.optional(),
  approve: text('true, or what the approver is told').optional(),
  repeatable: flag.optional(),
  repeat: oneOf('until-no-rows').optional(),
  waitUntil: section(condition).optional(),
  timeout: durationSchema('100ms', '24h').optional(),
});

export const runbookSchema = section({
  name: text('a name'),
  summary: text('one sentence on what it does').max(150, { error: 'at most 150 characters' }),
  engine: oneOf('mysql', 'mongodb'),
  params: z.record(z.string(), parameter, { error: 'parameters by name' }).default({}),
  db,
  checks: z
    .array(
      section({
        title: text('what has to be true'),
        on,
        ...condition,
        remedy: text('what to do otherwise').optional(),
      }),
      {
        error: 'a list of checks',
      },
    )
    .default([]),
  steps: z.array(step, { error: 'a list of steps' }).default([]),
  query: z.union([sql, mongoCommand], { error: 'one SQL statement, or a MongoDB command' }).optional(),
  on: on.unwrap().optional(),
});

export type RunbookKeys = z.output<typeof runbookSchema>;
