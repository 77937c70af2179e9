import type { Changer } from '../../../../adapters/mysql/connection.js';
import {
  persistForRestart,
  readPersisted,
  readVariables,
  type Settings,
  setNow,
} from '../../../../adapters/mysql/settings.js';
import { mysqlAction } from '../engine.js';
import { inSafeOrder } from '../io-capacity.js';

export type Values = Record<string, string>;

export interface VariableArgs {
  member: string;
  values: Values;
  /** What a restart is to find. An undo puts back what was persisted before, or that nothing was. */
  persist: Settings;
  /** Persist them even if they are, which makes them the last that a restart applies. */
  afresh?: boolean;
}

/** Each is read back. */
export async function applyNow(member: Changer, values: Values): Promise<void> {
  const now = await readVariables(member, Object.keys(values));
  for (const [name, value] of inSafeOrder(values, now)) if (now[name] !== value) await setNow(member, name, value);
}

/** `from` are the values that the server starts with. */
export async function persist(member: Changer, settings: Settings, from: Values = {}): Promise<void> {
  const differing = async (): Promise<[string, string | null][]> => {
    const held = await readPersisted(member, Object.keys(settings));
    return inSafeOrder(settings, from).filter(([name, value]) => held[name] !== value);
  };
  await persistForRestart(member, Object.fromEntries(await differing()));
  const [left] = await differing();
  if (left) throw new Error(`${member.member} did not persist ${left[0]} as it was given.`);
}

export const setVariables = mysqlAction('set-variables', async (args: VariableArgs, context) => {
  const [member] = await context.lock(args.member);
  await applyNow(member, args.values);
  // Only now, so that a value that the server does not take is not one that it restarts with.
  if (args.afresh) await persistForRestart(member, args.persist);
  await persist(member, args.persist);
  const text = Object.entries(args.values)
    .map(([name, value]) => `${name} = ${value}`)
    .join(', ');
  return { summary: `${args.member} has ${text}.`, figures: [{ label: `Read back from ${args.member}`, text }] };
});
