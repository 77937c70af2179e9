/** Settings that take effect at a restart. */
import { type Changer, identifier, type Reader } from './connection.js';

/** `null` stands for a variable that is not persisted. */
export type Settings = Record<string, string | null>;

export async function readVariables(reader: Reader, names: string[]): Promise<Record<string, string>> {
  const rows = await reader.query<{ Variable_name: string; Value: string }>(
    'SHOW GLOBAL VARIABLES WHERE Variable_name IN (?)',
    [names],
  );
  return Object.fromEntries(rows.map((row) => [row.Variable_name, row.Value]));
}

export async function readPersisted(reader: Reader, names: string[]): Promise<Settings> {
  const rows = await reader.query<{ name: string; value: string }>(
    'SELECT variable_name AS name, variable_value AS value FROM performance_schema.persisted_variables',
  );
  return Object.fromEntries(names.map((name) => [name, rows.find((row) => row.name === name)?.value ?? null]));
}

export async function persistForRestart(member: Changer, settings: Settings): Promise<void> {
  for (const [name, value] of Object.entries(settings)) {
    if (value === null) await member.change('RESET PERSIST IF EXISTS ?', [identifier(name)]);
    else await member.change('SET PERSIST_ONLY ? = ?', [identifier(name), /^\d+$/.test(value) ? Number(value) : value]);
  }
}

export async function readUptimeSeconds(reader: Reader): Promise<number> {
  const [row] = await reader.query<{ Value: string }>("SHOW GLOBAL STATUS LIKE 'Uptime'");
  return Number(row?.Value);
}
