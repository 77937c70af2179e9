import type { GaleraState } from '../../../adapters/mysql/galera-state.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { nameOfVersion } from '../../../adapters/mysql/version.js';
import { count, percent } from '../../../adapters/units.js';
import { linesIn } from '../../kit/words.js';
import { describeState } from '../../mysql/lib/topology/galera/checks.js';
import type { Report } from '../types.js';

export function describeNode(
  { writable, version }: Snapshot,
  node: GaleraState,
): Omit<Report['members'][number], 'name' | 'healthy'> {
  const { inPrimaryComponent, size, queue, throttles, pausedShare } = node;
  const parts = [
    describeState(node),
    inPrimaryComponent && `primary component of ${count(size, 'node')}`,
    `queue ${queue}`,
    throttles ? 'asking for flow control' : `paused by flow control ${percent(pausedShare)} of the time`,
    nameOfVersion(version),
  ];
  return { role: writable ? 'primary' : 'standby', summary: linesIn(parts).join(', '), details: { version, ...node } };
}
