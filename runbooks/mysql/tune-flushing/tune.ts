import type { Changer, Reader } from '../../../adapters/mysql/connection.js';
import type { Redo } from '../../../adapters/mysql/redo.js';
import { readVariables } from '../../../adapters/mysql/settings.js';
import { formatSize, percent } from '../../../adapters/units.js';
import type { Figure, Outcome } from '../../kit/plan.js';
import { applyNow, persist, type Values } from '../lib/actions/variables.js';
import { type Sample, summarise, TOO_HIGH } from '../lib/checkpoint-age.js';
import { type MysqlContext, mysqlAction } from '../lib/engine.js';
import { type Bounds, chart, isIdle, type Knobs, nextMove, whyWorse } from './judge.js';
import { findLevel, type Level, READINGS, takeReadings } from './sampling.js';

export interface TuneArgs {
  member: string;
  original: Knobs;
  bounds: Bounds;
  sampleMs: number;
}

export const MOST_MOVES = 6;
const VARIABLES = {
  io: 'innodb_io_capacity',
  ioMax: 'innodb_io_capacity_max',
  redo: 'innodb_redo_log_capacity',
} as const;

export const asValues = (knobs: Knobs): Values =>
  Object.fromEntries(Object.entries(VARIABLES).map(([knob, name]) => [name, String(knobs[knob as keyof Knobs])]));

export async function readKnobs(reader: Reader): Promise<Knobs> {
  const values = await readVariables(reader, Object.values(VARIABLES));
  return {
    io: Number(values[VARIABLES.io]),
    ioMax: Number(values[VARIABLES.ioMax]),
    redo: Number(values[VARIABLES.redo]),
  };
}

export const describeKnobs = ({ io, ioMax, redo }: Knobs): string =>
  `I/O capacity ${io}, at most ${ioMax}, redo ${formatSize(redo)}`;

/** Samples until the age has found its level. `usual` is given after a move, and is what the server wrote before it. */
function measure(member: Changer, knobs: Knobs, ms: number, context: MysqlContext, usual?: Sample): Promise<Level> {
  const onReading = (readings: Redo[]): void =>
    context.progress({
      text: `${describeKnobs(knobs)}: age up to ${percent(summarise(readings).peak)} of its maximum`,
      fraction: readings.length / READINGS,
    });
  return findLevel(() => takeReadings(member, ms, { signal: context.signal, onReading }), usual);
}

/** A repeat goes on from the settings that it finds. The step's undo puts the original ones back. */
export const tune = mysqlAction('tune-flushing', async (args: TuneArgs, context): Promise<Outcome> => {
  const { original, bounds, sampleMs } = args;
  const [member] = await context.lock(args.member);
  let knobs = await readKnobs(member);
  const before = await measure(member, knobs, sampleMs, context);
  const figures = [charted('before', before)];
  let [after, note] = [before, ''];
  for (let moves = 0; moves < MOST_MOVES && !isIdle(after) && !note; moves++) {
    const move = nextMove(knobs, after, bounds, before.peak >= TOO_HIGH);
    // Less flushing is tried only from a level that holds.
    if (!move || (move.ioMax < knobs.ioMax && !after.settled)) break;
    await applyNow(member, asValues(move));
    // A workload that catches up after a stall writes more for a while, which no later move has to match.
    const usual = { ...after, rowsPerSecond: Math.min(before.rowsPerSecond, after.rowsPerSecond) };
    const result = await measure(member, move, sampleMs, context, usual);
    const unsteady = move.ioMax < knobs.ioMax && !result.settled ? 'checkpoint age did not settle' : undefined;
    const worse = whyWorse(usual, result) ?? unsteady;
    figures.push({
      label: `Tried ${describeKnobs(move)}`,
      text: `age up to ${percent(result.peak)}${worse ? `; taken back, since ${worse}` : ''}`,
    });
    if (worse) {
      note = ` The last move was taken back, since ${worse}.`;
      await applyNow(member, asValues(knobs));
    } else [knobs, after] = [move, result];
  }
  if (after !== before) figures.push(charted('after', after));

  const changed = Object.entries(asValues(knobs)).filter(([name, value]) => asValues(original)[name] !== value);
  if (isIdle(after))
    return {
      summary: `${args.member} is idle now, so there is nothing to tune by.`,
      endsAs: changed.length > 0 ? 'rolled-back' : 'unchanged',
    };
  if (after.peak >= TOO_HIGH) {
    const summary = `Checkpoint age stays at its maximum within these bounds.${note} Allow more with max-redo= or max-io=, or look at the disk.`;
    return { summary, figures, endsAs: 'rolled-back' };
  }
  if (changed.length === 0)
    return { summary: `The settings of ${args.member} suit this workload.${note}`, figures, endsAs: 'unchanged' };
  await persist(member, Object.fromEntries(changed), asValues(original));
  const text = `${describeKnobs(original)} → ${describeKnobs(knobs)}`;
  const unsure = after.climbing ? ' The age was still climbing, so run the checkup again later.' : '';
  return { summary: `${text}.${note}${unsure}`, figures: [...figures, { label: 'Persisted', text }] };
});

const charted = (moment: string, measured: Sample): Figure => ({
  label: `Checkpoint age ${moment}`,
  text: `${chart(measured)} up to ${percent(measured.peak)} of its maximum, at ${formatSize(Math.round(measured.redoPerSecond))} of redo a second`,
  value: Math.round(measured.peak * 100),
});
