import type { Changer, Reader } from './connection.js';

/** A setting is absent when its plugin is not loaded. */
export interface SemiSync {
  source?: boolean;
  replica?: boolean;
  timeoutMs?: number;
  acknowledgements?: number;
  waitPoint?: string;
  waitWithoutReplicas?: boolean;
}

/** MySQL has two generations of these plugins, which differ only in their names. */
const VARIABLES: Record<keyof SemiSync, RegExp> = {
  source: /^rpl_semi_sync_(source|master)_enabled$/,
  replica: /^rpl_semi_sync_(replica|slave)_enabled$/,
  timeoutMs: /^rpl_semi_sync_(source|master)_timeout$/,
  acknowledgements: /^rpl_semi_sync_(source|master)_wait_for_(replica|slave)_count$/,
  waitPoint: /^rpl_semi_sync_(source|master)_wait_point$/,
  waitWithoutReplicas: /^rpl_semi_sync_(source|master)_wait_no_(replica|slave)$/,
};

interface Variable {
  setting: keyof SemiSync;
  name: string;
  value: boolean | number | string;
}

async function readVariables(reader: Reader): Promise<Variable[]> {
  const rows = await reader.query<{ Variable_name: string; Value: string }>(
    "SHOW GLOBAL VARIABLES LIKE 'rpl_semi_sync_%'",
  );
  return (Object.keys(VARIABLES) as (keyof SemiSync)[]).flatMap((setting) => {
    const row = rows.find(({ Variable_name }) => VARIABLES[setting].test(Variable_name));
    return row ? [{ setting, name: row.Variable_name, value: parseValue(row.Value) }] : [];
  });
}

function parseValue(text: string): Variable['value'] {
  if (text === 'ON' || text === 'OFF') return text === 'ON';
  // A timeout of "for ever" is often the largest 64-bit number; 285,000 years is as good, and is exact in JavaScript.
  return /^\d+$/.test(text) ? Math.min(Number(text), Number.MAX_SAFE_INTEGER) : text;
}

export async function readSemiSync(reader: Reader): Promise<SemiSync> {
  return Object.fromEntries((await readVariables(reader)).map(({ setting, value }) => [setting, value]));
}

/** Looks the names up now, so that the returned function sends one statement and nothing else. */
export async function prepareSemiSync(
  member: Changer,
  wanted: SemiSync,
): Promise<(timeoutMs?: number) => Promise<void>> {
  const variables = await readVariables(member);
  const changes = Object.entries(wanted).map(([setting, value]: [string, Variable['value']]) => {
    const variable = variables.find((candidate) => candidate.setting === setting);
    if (!variable) throw new Error(`${member.member} has not loaded the semi-sync plugin that it needs.`);
    return { name: variable.name, value: typeof value === 'boolean' ? Number(value) : value };
  });
  const sql = `SET PERSIST ${changes.map(({ name }) => `${name} = ?`).join(', ')}`;
  const values = changes.map(({ value }) => value);
  return (timeoutMs) => member.change(sql, values, timeoutMs);
}

export async function setSemiSync(member: Changer, wanted: SemiSync): Promise<void> {
  await (await prepareSemiSync(member, wanted))();
}

/**
 * Whether this replica's receiver gives acknowledgements. The variable does not tell: it counts only from the receiver's
 * next start, and a booting server can start its receiver before it applies persisted variables.
 */
export async function isAcknowledging(reader: Reader): Promise<boolean> {
  const [row] = await reader.query<{ Value: string }>(
    "SHOW GLOBAL STATUS WHERE Variable_name IN ('Rpl_semi_sync_replica_status', 'Rpl_semi_sync_slave_status')",
  );
  return row?.Value === 'ON';
}

/** How many acknowledging replicas are connected to this member. */
export async function countAcknowledgers(reader: Reader, timeoutMs?: number): Promise<number> {
  const sql = "SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_%_clients'";
  const [row] = await reader.query<{ Value: string }>(sql, [], timeoutMs);
  return Number(row?.Value ?? 0);
}
