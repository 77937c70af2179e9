/** MongoDB hands over to whom it likes. So the others are frozen, and the chosen member is asked to stand at once. */

import { ConnectionLost, Superseded, sentenceOf } from '../../../adapters/errors.js';
import { CommandError } from '../../../adapters/mongodb/connection.js';
import { freeze, readSetView, stepDown, stepUp, takesWrites } from '../../../adapters/mongodb/replica-set.js';
import { within } from '../../../adapters/timeout.js';
import { formatDuration } from '../../../adapters/units.js';
import { Reverted } from '../../kit/action.js';
import type { Outcome } from '../../kit/plan.js';
import { WRITE_PAUSE } from '../../kit/switchover.js';
import { pollUntil } from '../../kit/wait.js';
import { type MongoContext, mongoAction } from '../lib/engine.js';
import { awaitHealth } from '../lib/health.js';
import type { HandOver } from './survey.js';

interface Args extends HandOver {
  maxPauseMs: number;
}

/** The share of the allowed pause after which the old primary may stand again. */
const PATIENCE = 0.7;
const ANSWER_MS = 1000;
const ELECTION_LIMIT_MS = 60_000;

/** If the worker dies, the freezes end by themselves, soon after an election would have timed out. */
const frozenSeconds = ({ maxPauseMs }: Args): number => Math.ceil(maxPauseMs / 1000) + 20;

export const awaitReady = mongoAction('await-ready', async ({ from, roster }: HandOver, context) => {
  await awaitHealth({ member: from, roster }, context);
  return { summary: `Every member of ${roster.label} keeps up.` };
});

/** A member that refuses, or does not answer, is simply asked again. */
const unlessRefused = (work: Promise<unknown>): Promise<unknown> =>
  work.catch((error: unknown) =>
    error instanceof CommandError || error instanceof ConnectionLost ? undefined : Promise.reject(error),
  );

async function findWriter({ from, to, rivals }: Args, { connections }: MongoContext): Promise<string | undefined> {
  const asking = [to, from, ...rivals].map(async (name) =>
    (await within(ANSWER_MS, takesWrites(connections.of(name)))) ? name : Promise.reject(),
  );
  return Promise.any(asking).catch(() => undefined);
}

async function elect(
  candidate: string,
  limitMs: number,
  args: Args,
  context: MongoContext,
): Promise<string | undefined> {
  let writer: string | undefined;
  const member = context.connections.of(candidate);
  async function isOver(): Promise<boolean> {
    writer = await findWriter(args, context);
    const view = writer ? undefined : await within(ANSWER_MS, readSetView(member)).catch(() => undefined);
    if (view?.self.state === 'SECONDARY') await unlessRefused(stepUp(member));
    return writer !== undefined;
  }
  await pollUntil(isOver, limitMs, context.signal);
  return writer;
}

export const handOver = mongoAction('hand-over', async (args: Args, context): Promise<Outcome> => {
  const [{ from, to, rivals, maxPauseMs, roster }, { connections }] = [args, context];
  let [began, refusal]: [number | undefined, string] = [undefined, ''];
  // Only a first attempt steps the primary down. A later one finds out what has become of that.
  if (!context.resumed) {
    if (Date.now() > context.startBy) throw new Reverted('The switch could not begin soon enough after it was due.');
    try {
      await Promise.all([
        freeze(connections.of(to), 0),
        ...rivals.map((name) => freeze(connections.of(name), frozenSeconds(args))),
      ]);
    } catch (error) {
      if (error instanceof Superseded) throw error;
      throw new Reverted(`${sentenceOf(error)} Writes were not paused, and ${from} is still the primary.`);
    }
    began = performance.now();
    await stepDown(connections.of(from), frozenSeconds(args), Math.max(1, Math.floor(maxPauseMs / 2000))).catch(
      (error: unknown) => {
        if (!(error instanceof CommandError || error instanceof ConnectionLost)) throw error;
        refusal = `${sentenceOf(error)} `;
      },
    );
  }
  const elapsed = (): number => performance.now() - (began ?? performance.now());
  let writer = await elect(to, PATIENCE * maxPauseMs - elapsed(), args, context);
  if (!writer) {
    // The old primary has every write, so it is the one to stand.
    await Promise.all([from, ...rivals].map((name) => unlessRefused(freeze(connections.of(name), 0))));
    writer = await elect(from, ELECTION_LIMIT_MS, args, context);
  }
  if (!writer) throw new Error(`${roster.label} has no primary. Look at its members now.`);

  const pause = began === undefined ? [] : [{ label: WRITE_PAUSE, text: formatDuration(elapsed()), value: elapsed() }];
  if (writer === from)
    throw new Reverted(
      `${refusal}${to} did not take over, and ${from} is the primary.${pause[0] ? ` Writes were paused for ${pause[0].text}.` : ''}`,
    );
  const figures = [{ label: 'Primary', text: `${from} → ${writer}` }, ...pause];
  return writer === to
    ? { summary: `${to} is the primary.`, figures }
    : { summary: `${writer} was elected in place of ${to}, and is the primary.`, figures, endsAs: 'partial' };
});
