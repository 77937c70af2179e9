/** A runbook as a YAML file gives it. */

import type { EngineName } from '../kit/cluster.js';
import type { ParameterShape } from '../kit/parameters.js';

/** SQL, or a MongoDB command. */
export type StatementText = string | Record<string, unknown>;

/** `primary`, `replicas`, `all`, or the name of a parameter. */
type On = string;

export interface Condition {
  on: On;
  text: StatementText;
  db?: string;
  /** The column, or the path in the answer. Default: the first column, or `n`. */
  field?: string;
  expect: string;
}

export type Deed = { text: StatementText; db?: string } | { run: string[] };

export interface WrittenStep {
  title: string;
  on: On;
  deed?: Deed;
  undo?: Deed | 'not-needed';
  approve?: string;
  repeatable: boolean;
  untilNoRows: boolean;
  waitUntil?: Condition;
  timeoutMs?: number;
}

export interface Written {
  name: string;
  summary: string;
  engine: EngineName;
  params: ParameterShape;
  /** Where its programs run. */
  folder: string;
  checks: (Condition & { title: string; remedy?: string })[];
  steps: WrittenStep[];
  /** For a lookup. */
  query?: Omit<Condition, 'expect'>;
}
