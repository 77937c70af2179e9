import { enableEvent, readEvents, startScheduler } from '../../../../adapters/mysql/events.js';
import { count } from '../../../../adapters/units.js';
import { mysqlAction } from '../engine.js';

interface EnableEventsArgs {
  member: string;
  /** Schema and name. Only the old primary knew which were enabled, so the plan carries them. */
  events: [string, string][];
  startScheduler: boolean;
}

export const enableEvents = mysqlAction('enable-events', async (args: EnableEventsArgs, context) => {
  const [member] = await context.lock(args.member);
  const wanted = new Set(args.events.map((event) => JSON.stringify(event)));
  // A one-time event that has run in the meantime is gone, and rightly stays so.
  const events = (await readEvents(member)).filter(({ schema, name }) => wanted.has(JSON.stringify([schema, name])));
  for (const event of events.filter(({ enabled }) => !enabled)) await enableEvent(member, event);
  if (args.startScheduler) await startScheduler(member);
  const text = `${events.length} enabled on ${args.member}`;
  return {
    summary: `${count(events.length, 'event')} enabled on ${args.member}.`,
    figures: [{ label: 'Scheduled events', text, value: events.length }],
  };
});
