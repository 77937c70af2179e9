import { setTimeout as sleep } from 'node:timers/promises';
import { readServer, readSetView } from '../../../adapters/mongodb/replica-set.js';
import { formatDuration } from '../../../adapters/units.js';
import { requireVersion } from '../../kit/upgrade.js';
import { mongoAction } from '../lib/engine.js';
import { awaitHealth, nameOfSeat } from '../lib/health.js';
import { checkDispensable, type OutageArgs, viewOfOthers } from '../lib/stop-start.js';

const POLL_MS = 250;

/** The others learn of a step-down or a return only by their next heartbeat. */
export const awaitSpare = mongoAction('await-spare', async (args: OutageArgs, context) => {
  const { member, roster } = args;
  for (;;) {
    const { self } = await awaitHealth(args, context);
    if (self.state === 'PRIMARY') throw new Error(`${member} is the primary now, so it was not restarted.`);
    const failed = checkDispensable(member, await viewOfOthers(args, context), roster).find(
      ({ status }) => status === 'fail',
    );
    if (!failed) return { summary: `The set is healthy, and can spare ${member}.` };
    context.progress({ text: failed.seen ?? failed.title, waiting: true });
    await sleep(POLL_MS, undefined, { signal: context.signal });
  }
});

export const awaitRejoined = mongoAction('await-rejoined', async (args: OutageArgs, context) => {
  const began = Date.now();
  // It answers before it has read its set's config.
  const knowsItsSet = (): Promise<boolean> =>
    readSetView(context.connections.of(args.member)).then(Boolean, () => false);
  while (!(await knowsItsSet())) {
    context.progress({ text: `${args.member} is starting`, waiting: true });
    await sleep(POLL_MS, undefined, { signal: context.signal });
  }
  const { primary } = await awaitHealth(args, context);
  // The next gate goes by the primary's view, which is up to a heartbeat behind the member's own.
  const witness = args.witnesses.find((name) => primary && name === nameOfSeat(primary, args.roster));
  if (witness) await awaitHealth({ ...args, member: witness }, context);
  const server = await readServer(context.connections.of(args.member));
  const version = server.kind === 'member' ? server.version : '';
  requireVersion(args.member, version, args.versions ?? {});
  const upgraded = args.versions && version !== args.versions.was ? `, as version ${version}` : '';
  const text = `healthy ${formatDuration(Date.now() - began)} after its start${upgraded}`;
  return { summary: `${args.member} is ${text}.`, figures: [{ label: args.member, text }] };
});
