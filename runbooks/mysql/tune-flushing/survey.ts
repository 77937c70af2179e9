import type { Readers } from '../../../adapters/mysql/connection.js';
import { OLDEST_WITH_REDO_CAPACITY, readRedo } from '../../../adapters/mysql/redo.js';
import { readPersisted, type Settings } from '../../../adapters/mysql/settings.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { formatSize } from '../../../adapters/units.js';
import { isOlder } from '../../../adapters/version.js';
import { anyFailed, type Findings, must, probed } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import { mysqlProbe } from '../lib/engine.js';
import { IO_CAPACITIES, warnOfClamping } from '../lib/io-capacity.js';
import { readMembers } from '../lib/set/read.js';
import { readTargets } from '../lib/set/targets.js';
import { type Bounds, isIdle, type Knobs } from './judge.js';
import { sample } from './sampling.js';
import { asValues, describeKnobs, readKnobs } from './tune.js';

const GLANCE_MS = 2000;
const DEFAULT_GROWTH = 4;
const DEFAULT_EXTRA_REDO = 8 * 1024 ** 3;

interface Asked {
  member?: string;
  'min-io'?: number;
  'max-io'?: number;
  'max-redo'?: number;
}

export interface Tuning extends Subject {
  bounds: Bounds;
  /** Checkpoint age now, as a share of its maximum. */
  peak: number;
}

export const describeBounds = ({ minIo, maxIo, maxRedo }: Bounds): string =>
  `innodb_io_capacity_max from ${minIo} to ${maxIo}, and redo up to ${formatSize(maxRedo)}`;

export async function survey(given: Asked, readers: Readers): Promise<Survey<Tuning>> {
  const writable = given.member ? [] : (await readMembers(readers)).members.filter((each) => each.writable);
  const name = given.member ?? (writable.length === 1 ? writable[0]?.name : undefined);
  if (!name) {
    const finding = {
      expected: 'one that answers',
      seen: String(writable.length),
      remedy: 'Name a member with member=.',
    };
    return {
      checks: [
        must('One writable primary', undefined, false, {
          problem: 'There is no writable primary, or more than one',
          ...finding,
        }),
      ],
    };
  }
  const { checks, facts, subject } = await surveyFlushing({ member: name }, readers);
  if (anyFailed(checks) || !subject) return { checks };

  const { knobs } = subject;
  const bounds = boundsOf(given, knobs);
  const fits = bounds.minIo <= knobs.ioMax && knobs.ioMax <= bounds.maxIo && knobs.redo <= bounds.maxRedo;
  checks.push(
    must('The bounds include the current settings', name, fits, {
      problem: 'The current settings are outside the bounds',
      expected: `room for ${describeKnobs(knobs)}`,
      seen: describeBounds(bounds),
      remedy: 'Widen them, or first move the setting with set-variable.',
    }),
  );
  if (!fits) return { checks };
  const glance = await sample(await readers.of(name), GLANCE_MS);
  return {
    checks,
    found: { ...subject, bounds, peak: glance.peak },
    unchanged: isIdle(glance) && `${name} is idle, so there is nothing to tune by. Ask again under its real workload.`,
    recheck: flushingProbe.expects({ member: name }, facts),
  };
}

const boundsOf = (given: Asked, { ioMax, redo }: Knobs): Bounds => ({
  minIo: given['min-io'] ?? Math.max(100, Math.round(ioMax / DEFAULT_GROWTH)),
  maxIo: given['max-io'] ?? ioMax * DEFAULT_GROWTH,
  maxRedo:
    given['max-redo'] ?? Math.max(redo, Math.min(redo * DEFAULT_GROWTH, redo + DEFAULT_EXTRA_REDO, 128 * 1024 ** 3)),
});

interface Subject {
  member: Snapshot;
  knobs: Knobs;
  persisted: Settings;
}

async function surveyFlushing(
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
      problem: 'Its version is too old for this',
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
        problem: 'The redo log does not have the size that its variable says',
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

export const flushingProbe = mysqlProbe('tune-flushing', surveyFlushing);
