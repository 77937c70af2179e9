import { readCache, readMachine } from '../../../adapters/mongodb/cache.js';
import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import { Privileges } from '../../../adapters/mongodb/privileges.js';
import { formatSize } from '../../../adapters/units.js';
import { anyFailed, must, probed, should } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import type { Check } from '../../kit/plan.js';
import { list } from '../../kit/words.js';
import { checkReading, readSet, setLabels } from '../lib/set.js';

const MB = 1024 ** 2;
/** MongoDB's own lower limit. */
export const SMALLEST = 256 * MB;

export interface Given {
  size: { bytes: number } | { percent: number };
  member?: string;
  override?: boolean;
  without: string[];
}

export interface Sized {
  name: string;
  primary: boolean;
  from: number;
  to: number;
  memory: number;
  machine: string;
}

export async function survey(
  { size, member, override, without }: Given,
  readers: MongoConnections,
): Promise<Survey<{ changing: Sized[]; effects: string[] }>> {
  const sets = await Promise.all(setLabels(readers.cluster).map((label) => readSet(readers, label, without)));
  const chosen = ({ name }: { name: string }): boolean => name === (member ?? name);
  const checks = sets.flatMap(({ readings, label, view }) =>
    readings.filter(chosen).flatMap((reading) => checkReading(reading, label, view)),
  );
  const members: Sized[] = [];
  for (const { name, view } of sets.flatMap((set) => set.members).filter(chosen)) {
    const found = await probed('Its cache and memory can be read', name, async () => {
      const reader = readers.of(name);
      const [{ bytes: from }, { memory, name: machine }] = [await readCache(reader), await readMachine(reader)];
      const to = Math.floor(('bytes' in size ? size.bytes : (memory * size.percent) / 100) / MB) * MB;
      const sized = { name, primary: view.self.state === 'PRIMARY', from, to, memory, machine };
      members.push(sized);
      const allowed = must('May set parameters', name, (await Privileges.read(reader)).onCluster('setParameter'), {
        problem: 'dbabot may not set parameters',
        expected: 'the setParameter privilege',
        seen: 'none',
        remedy: '"dbabot doctor" prints the command that grants it.',
      });
      return [allowed, ...checkFit(sized, override)];
    });
    checks.push(...found);
  }
  if (members.length === 0 && !anyFailed(checks))
    checks.push(
      must('A member to resize', undefined, false, {
        problem: 'There is no member to resize',
        expected: 'one that holds data',
        seen: 'none',
        remedy: 'Name another.',
      }),
    );
  const facts = members.map(({ name, from, to, primary }) => [
    `${name}: cache`,
    `${from} bytes, to be ${to}, as a ${primary ? 'primary' : 'secondary'}`,
  ]);
  const ordered = members.toSorted((a, b) => Number(a.primary) - Number(b.primary));
  const changing = ordered.filter(({ from, to }) => from !== to);
  const effects = ordered.map(({ name, from, to, memory }) =>
    from === to
      ? `${name}: has ${formatSize(to)} already.`
      : `${name}: ${formatSize(from)} → ${formatSize(to)}, of the host's ${formatSize(memory)}.`,
  );
  return {
    checks: [...checks, ...checkSharing(members, override)],
    facts: Object.fromEntries(facts),
    found: { changing, effects },
    unchanged: changing.length === 0 && effects,
  };
}

function checkFit({ name, to, memory }: Sized, override?: boolean): Check[] {
  return [
    must('A size that can work', name, to >= SMALLEST && to < memory, {
      problem: 'That size cannot work',
      expected: `from ${formatSize(SMALLEST)} to below the host's ${formatSize(memory)}`,
      seen: formatSize(to),
      remedy: 'Choose another size.',
    }),
    (override ? should : must)('At most half of memory', name, to <= memory / 2, {
      problem: 'The cache would take more than half of memory',
      expected: `at most ${formatSize(memory / 2)}`,
      seen: formatSize(to),
      remedy: `More starves the file cache, which holds the compressed data.${override ? '' : ' To do it anyway, add override=yes.'}`,
    }),
  ];
}

/** Members on one host share its half. */
function checkSharing(members: Sized[], override?: boolean): Check[] {
  return [...new Set(members.map(({ machine }) => machine))].flatMap((machine) => {
    const sharing = members.filter((each) => each.machine === machine);
    const [total, memory] = [sharing.reduce((sum, { to }) => sum + to, 0), sharing[0]?.memory ?? 0];
    const growing = sharing.some(({ from, to }) => to > from);
    if (sharing.length < 2) return [];
    return (override || !growing ? should : must)(
      'At most half of memory, with the others on its host',
      list(sharing.map(({ name }) => name)),
      total <= memory / 2,
      {
        problem: 'The caches on its host would take more than half of memory',
        expected: `at most ${formatSize(memory / 2)} together`,
        seen: formatSize(total),
        remedy: 'Choose less. If they are containers that only share a name, add override=yes.',
      },
    );
  });
}
