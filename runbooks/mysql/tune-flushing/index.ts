import { formatDuration, percent } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { type Parameter, type ParameterInfo, param } from '../../kit/parameters.js';
import { setVariables } from '../lib/actions/variables.js';
import { mysql } from '../lib/engine.js';
import { IO_CAPACITY, REDO_CAPACITY, type Variable } from '../lib/variables.js';
import { mostSamples } from './sampling.js';
import { describeBounds, flushingProbe, survey } from './survey.js';
import { asValues, describeKnobs, MOST_MOVES, tune } from './tune.js';

const bound = (
  kind: ParameterInfo['kind'],
  description: string,
  { takes, parse }: Variable,
): Parameter<number | undefined> =>
  param.custom({ kind, description }, takes, (text) => Number(parse(text)) || undefined).optional();

export const tuneFlushing = defineRunbook({
  name: 'tune-flushing',
  engine: mysql,
  summary: 'Find I/O and redo capacities that keep checkpoint age below its maximum under the live workload.',
  example: 'max-redo=8G sample=2min',
  params: {
    member: param.member('The member to tune. Default: the primary.').optional(),
    'min-io': bound(
      'number',
      'The lowest innodb_io_capacity_max to try. Default: a quarter of the current one.',
      IO_CAPACITY,
    ),
    'max-io': bound('number', 'The highest. Default: four times the current one.', IO_CAPACITY),
    'max-redo': bound(
      'size',
      'The most redo capacity. Default: four times the current one, and at most 8G more.',
      REDO_CAPACITY,
    ),
    sample: param.duration('How long each sample of the workload takes.', { min: '2s', max: '30min' }).default('1min'),
  },
  survey,

  title(params, cluster, found) {
    const member = found?.member.name ?? params.member;
    return `Tune the flushing of ${member ? `${member} in ` : ''}${cluster.name}`;
  },

  describe: ({ member, knobs, bounds, peak }, params) => ({
    effects: [
      `${member.name} has ${describeKnobs(knobs)}. Its checkpoint age is at ${percent(peak)} of its maximum.`,
      `Up to ${MOST_MOVES} moves are tried: ${describeBounds(bounds)}. innodb_io_capacity keeps its proportion.`,
      `Each is sampled until the age settles, and taken back if things got worse. That takes at most ${formatDuration(mostSamples(MOST_MOVES) * params.sample)}.`,
      'What is found is persisted, on this member only.',
    ],
    confirm: `dbabot may set ${describeBounds(bounds)}. The disk has room for that redo.`,
    risk: 'Writes can slow down while a move is tried. More redo takes disk space, which dbabot cannot see, and lengthens recovery from a crash.',
    reversal: 'On a failure, on Cancel, or if the age stays at its maximum, the current settings are restored.',
  }),

  steps: ({ member: { name: member }, knobs, bounds, persisted }, { sample: sampleMs }) => ({
    ...tune.call(`Sample, adjust and sample again on ${member}`, [member], {
      member,
      original: knobs,
      bounds,
      sampleMs,
    }),
    undo: setVariables.call(`Return ${member} to ${describeKnobs(knobs)}`, [member], {
      member,
      values: asValues(knobs),
      persist: persisted,
    }),
  }),
  actions: [tune],
  probes: [flushingProbe],
});
