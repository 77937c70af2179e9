import type { MongoConnections } from '../../adapters/mongodb/connection.js';
import type { Readers } from '../../adapters/mysql/connection.js';
import { readTemplate } from '../../adapters/mysql/placeholders.js';
import type { EngineName } from '../kit/cluster.js';
import type { Survey } from '../kit/define.js';
import type { ClusterReaders, Engine } from '../kit/engine.js';
import type { Step } from '../kit/plan.js';
import type { Bindings, Query, Roles, StatementStep } from '../kit/statement.js';
import { commandStep, queryDocuments, surveyMongodbRoles } from '../mongodb/lib/command.js';
import { mongodb } from '../mongodb/lib/engine.js';
import { queryRows, sqlStep } from '../mysql/lib/actions/statement.js';
import { mysql } from '../mysql/lib/engine.js';
import { surveyMysqlRoles } from '../mysql/lib/set/roles.js';
import type { StatementText, Written } from './written.js';

export interface Dialect<Connections extends ClusterReaders> {
  engine: Engine<Connections>;
  surveyRoles(readers: Connections, without?: string[]): Promise<Survey<Roles>>;
  query(
    cluster: Connections['cluster'],
    member: string,
    query: Query<never>,
    most: number,
  ): Promise<Record<string, unknown>[]>;
  step(step: StatementStep<never>): Step;
}

const SQL: Dialect<Readers> = { engine: mysql, surveyRoles: surveyMysqlRoles, query: queryRows, step: sqlStep };

const COMMANDS: Dialect<MongoConnections> = {
  engine: mongodb,
  surveyRoles: surveyMongodbRoles,
  query: queryDocuments,
  step: commandStep,
};

export const dialectOf = (engine: EngineName): Dialect<ClusterReaders> => (engine === 'mysql' ? SQL : COMMANDS);

export type Values = Record<string, unknown>;

/** The members that `on:` means. Replicas come first, so that a statement that does harm does it there. */
export function membersOn(on: string, { primary, replicas }: Roles, values: Values): string[] {
  const byRole = new Map([
    ['primary', [primary]],
    ['replicas', replicas],
    ['all', [...replicas, primary]],
  ]);
  return byRole.get(on) ?? [(values[on] as string | string[] | undefined) ?? []].flat();
}

/** Each parameter's value as a statement gets it. */
export const bindingsOf = ({ params }: Pick<Written, 'params'>, values: Values): Bindings =>
  Object.fromEntries(
    Object.entries(params).map(([name, { info }]) => {
      const value = values[name] as Bindings[string] | string[];
      if (value === undefined || Array.isArray(value)) return [name, value?.join(',')];
      if (info.kind === 'time') return [name, new Date(value as number)];
      return [name, info.kind === 'duration' ? (value as number) / 1000 : value];
    }),
  );

export const describeText = (text: StatementText): string =>
  typeof text === 'string' ? readTemplate(text).text : JSON.stringify(text);

/** A value as a card shows it. */
export function showValue(value: unknown): string {
  if (value === null || value === undefined) return 'NULL';
  if (value instanceof Date) return value.toISOString();
  if (Buffer.isBuffer(value)) return `0x${value.toString('hex')}`;
  return Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype
    ? JSON.stringify(value)
    : String(value);
}
