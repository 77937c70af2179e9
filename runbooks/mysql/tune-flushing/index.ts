import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { OLDEST_WITH_REDO_CAPACITY, readRedo } from '../../../adapters/mysql/redo.js';
import { readPersisted, type Settings } from '../../../adapters/mysql/settings.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { formatDuration, formatSize, percent } from '../../../adapters/units.js';
import { isOlder } from '../../../adapters/version.js';
import type { Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed, must, probed } from '../../checks.js';
import { duration, optionalMember, optionalParameter, type ParameterInfo } from '../../parameters.js';
import { type Findings, type Runbook, refusal } from '../../runbook.js';
import { setVariables } from '../actions/variables.js';
import { mysqlProbe } from '../define.js';
import { retryGate, sameServers } from '../identity.js';
import { IO_CAPACITIES, warnOfClamping } from '../io-capacity.js';
import { readTargets } from '../targets.js';
import { readMembers } from '../topology.js';
import { IO_CAPACITY, REDO_CAPACITY, type Variable } from '../variables.js';
import { type Bounds, isIdle, type Knobs } from './judge.js';
import { mostSamples, sample } from './sampling.js';
import { asValues, describeKnobs, MOST_MOVES, readKnobs, tune } from './tune.js';

const GLANCE_MS = 2000;
const DEFAULT_GROWTH = 4;
const DEFAULT_EXTRA_REDO = 8 * 1024 ** 3;

const bound = (
  kind: ParameterInfo['kind'],
  description: string,
  { takes, parse }: Variable,
): z.ZodOptional<z.ZodType<number, string>> =>
  optionalParameter({ kind, description }, takes, (text) => Number(parse(text)) || undefined);

const params = z.object({
  member: optionalMember('The member to tune. Default: the primary.'),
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
  sample: duration('How long each sample of the workload takes.', { min: '2s', max: '30min', default: '1min' }),
});

interface Subject {
  member: Snapshot;
  knobs: Knobs;
  persisted: Settings;
}

async function survey(
  { member: name }: { member: string },
  readers: Readers,
): Promise<Findings & { subject?: Subject }> {
  const {
    members: [member],
    checks,
    facts,
  } = await readTargets(readers, { member: name, without: [] });
  if (!member) return { checks, facts };
  let subject: Subject | undefined;
  const found = await probed('Flushing settings', name, async () => {
    const supported = must('Supported server', name, !isOlder(member.version, OLDEST_WITH_REDO_CAPACITY), {
      expected: `MySQL ${OLDEST_WITH_REDO_CAPACITY} or later`,
      seen: `MySQL ${member.version}`,
      remedy: `Upgrade ${name}.`,
    });
    if (supported.status !== 'pass') return [supported];
    const reader = await readers.of(name);
    const [knobs, { capacity }] = [await readKnobs(reader), await readRedo(reader)];
    const persisted = await readPersisted(reader, Object.keys(asValues(knobs)));
    subject = { member, knobs, persisted };
    facts[`${name}: flushing settings`] = describeKnobs(knobs);
    facts[`${name}: persisted flushing settings`] = JSON.stringify(persisted);
    return [
      must('The redo log has the size that its variable says', name, capacity === knobs.redo, {
        expected: formatSize(knobs.redo),
        seen: formatSize(capacity),
        remedy: 'Wait for its resize to end, or set innodb_redo_log_capacity in place of innodb_log_file_size.',
      }),
      warnOfClamping(
        name,
        IO_CAPACITIES.some((variable) => persisted[variable] !== null),
      ),
    ];
  });
  return { checks: [...checks, ...found], facts, subject };
}

const surveyProbe = mysqlProbe('tune-flushing', survey);

export const tuneFlushing: Runbook<typeof params, MysqlCluster> = {
  name: 'tune-flushing',
  engine: 'mysql',
  summary: 'Find I/O and redo capacities that keep checkpoint age below its maximum under the live workload.',
  example: 'max-redo=8G sample=2min',
  params,
  plan: (given, cluster) => Readers.use(cluster, (readers) => plan(given, readers)),
  actions: [tune, setVariables],
  probes: [surveyProbe, sameServers],
};

const boundsOf = (given: z.output<typeof params>, { ioMax, redo }: Knobs): Bounds => ({
  minIo: given['min-io'] ?? Math.max(100, Math.round(ioMax / DEFAULT_GROWTH)),
  maxIo: given['max-io'] ?? ioMax * DEFAULT_GROWTH,
  maxRedo:
    given['max-redo'] ?? Math.max(redo, Math.min(redo * DEFAULT_GROWTH, redo + DEFAULT_EXTRA_REDO, 128 * 1024 ** 3)),
});

async function plan(given: z.output<typeof params>, readers: Readers): Promise<Plan> {
  const writable = given.member ? [] : (await readMembers(readers)).members.filter((each) => each.writable);
  const name = given.member ?? (writable.length === 1 ? writable[0]?.name : undefined);
  const title = `Tune the flushing of ${name ? `${name} in ` : ''}${readers.cluster.name}`;
  if (!name) {
    const finding = {
      expected: 'one that answers',
      seen: String(writable.length),
      remedy: 'Name a member with member=.',
    };
    return refusal(title, [must('One writable primary', undefined, false, finding)]);
  }
  const { checks, facts, subject } = await survey({ member: name }, readers);
  if (anyFailed(checks) || !subject) return refusal(title, checks);

  const { member, knobs, persisted } = subject;
  const bounds = boundsOf(given, knobs);
  const limits = `innodb_io_capacity_max from ${bounds.minIo} to ${bounds.maxIo}, and redo up to ${formatSize(bounds.maxRedo)}`;
  checks.push(
    must(
      'The bounds include the current settings',
      name,
      bounds.minIo <= knobs.ioMax && knobs.ioMax <= bounds.maxIo && knobs.redo <= bounds.maxRedo,
      {
        expected: `room for ${describeKnobs(knobs)}`,
        seen: limits,
        remedy: 'Widen them, or first move the setting with set-variable.',
      },
    ),
  );
  if (anyFailed(checks)) return refusal(title, checks);
  const glance = await sample(await readers.of(name), GLANCE_MS);
  if (isIdle(glance))
    return {
      ...refusal(title, checks),
      effects: [`${name} is idle, so there is nothing to tune by. Ask again under its real workload.`],
    };

  const gate: Gate = {
    title,
    confirm: `dbabot may set ${limits}. The disk has room for that redo.`,
    probe: surveyProbe.name,
    args: { member: name },
    facts,
    onRefusal: 'undo',
  };
  const longest = formatDuration(mostSamples(MOST_MOVES) * given.sample);
  return {
    title,
    effects: [
      `${name} has ${describeKnobs(knobs)}. Its checkpoint age is at ${percent(glance.peak)} of its maximum.`,
      `Up to ${MOST_MOVES} moves are tried: ${limits}. innodb_io_capacity keeps its proportion.`,
      `Each is sampled until the age settles, and taken back if things got worse. That takes at most ${longest}.`,
      'What is found is persisted, on this member only.',
    ],
    risk: 'Writes can slow down while a move is tried. More redo takes disk space, which dbabot cannot see, and lengthens recovery from a crash.',
    reversal: 'On a failure, on Cancel, or if the age stays at its maximum, the current settings are restored.',
    checks,
    steps: [
      {
        ...tune.call(`Sample, adjust and sample again on ${name}`, [name], {
          member: name,
          original: knobs,
          bounds,
          sampleMs: given.sample,
        }),
        undo: setVariables.call(`Return ${name} to ${describeKnobs(knobs)}`, [name], {
          member: name,
          values: asValues(knobs),
          persist: persisted,
        }),
        gate,
      },
    ],
    always: [],
    retryGate: retryGate([member]),
  };
}
