import { type Changer, identifier, type Reader } from './connection.js';

export interface ScheduledEvent {
  schema: string;
  name: string;
  definer: string;
  enabled: boolean;
}

export async function readEvents(reader: Reader): Promise<ScheduledEvent[]> {
  const rows = await reader.query<Omit<ScheduledEvent, 'enabled'> & { status: string }>(
    `SELECT event_schema AS \`schema\`, event_name AS name, definer AS definer, status AS status
     FROM information_schema.events ORDER BY 1, 2`,
  );
  return rows.map(({ status, ...event }) => ({ ...event, enabled: status === 'ENABLED' }));
}

/** Without the DEFINER clause, ALTER EVENT would make dbabot the definer, and the event would run with its rights. */
export async function enableEvent(member: Changer, { schema, name, definer }: ScheduledEvent): Promise<void> {
  const at = definer.lastIndexOf('@');
  const account = [definer.slice(0, at), definer.slice(at + 1)];
  await member.change('ALTER DEFINER = ?@? EVENT ? ENABLE', [...account, identifier(schema, name)]);
}

export const startScheduler = (member: Changer): Promise<void> => member.change('SET PERSIST event_scheduler = ON');
