import { diffArrays } from 'diff';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { nameOfTable } from '../../../adapters/mysql/schema/indexes.js';
import { PT_OSC } from '../../../adapters/mysql/schema/pt-osc.js';
import { count, formatDuration, formatSize } from '../../../adapters/units.js';
import type { Description } from '../../kit/define.js';
import { type Lines, linesIn, list } from '../../kit/words.js';
import type { Situation } from './methods.js';
import type { Params } from './params.js';
import type { Rolling } from './rolling/survey.js';
import type { Alteration } from './survey.js';

/** Of a longer definition, only what is near a change is shown. */
const WHOLE_UP_TO_LINES = 30;
const LINES_AROUND = 2;

export function diffOf({ before, after }: Pick<Situation, 'before' | 'after'>): string[] {
  const [old = [], now = []] = [before, after].map(({ definition }) =>
    definition.replace(/,$|`(\w+)`/gm, '$1').split('\n'),
  );
  const lines = diffArrays(old, now).flatMap(({ added, removed, value }) =>
    value.map((line) => `${added ? '+' : removed ? '-' : ' '} ${line}`),
  );
  const isShown = (at: number): boolean =>
    lines.length <= WHOLE_UP_TO_LINES ||
    at === 0 ||
    lines.slice(Math.max(0, at - LINES_AROUND), at + LINES_AROUND + 1).some((line) => !line.startsWith(' '));
  return lines.flatMap((line, at) => (isShown(at) ? line : isShown(at - 1) ? '    …' : []));
}

export function describe(alteration: Alteration, params: Params, cluster: MysqlCluster): Description {
  const { method, passedOver, situation, losses, destination, rolling } = alteration;
  const [{ files, byHook }, name, { primary }] = [situation, nameOfTable(situation), destination.paced];
  const loss = losses.length > 0 && `Data can be lost: ${losses.map(({ text }) => text).join('; ')}.`;
  return {
    effects: [
      `Method: ${method}. ${describeMethod(alteration)} ${passedOver.join(' ')}`.trim(),
      `Size: ${formatSize(files.bytes)}, about ${count(files.rows, 'row')}. Free disk needed: ${describeDisk(alteration)}`,
      loss || 'No data is lost.',
      rolling ? describeTurns(rolling, primary) : [`${primary} (primary): ${name} is changed.`, destination.effects],
    ],
    diff: diffOf(situation),
    firstGate: loss ? 'Count what would be lost' : method === 'copy' ? `Copy ${name}` : undefined,
    confirm: loss
      ? `${loss} This only counts that. Nothing is changed before another approval.`
      : describeStart(alteration, cluster),
    risk: linesIn([
      `It needs the table's metadata lock for a moment. Each try holds queries up for under a second, and it tries for ${formatDuration(params['lock-wait'])}.`,
      method === 'inplace' && situation.inplace?.readsRows && 'Replicas apply nothing else while they make the change.',
      method === 'rolling' && 'Each member is drained in its turn, and has super_read_only off, with read_only on.',
      method === 'copy' &&
        `Copying slows down for replica lag, and can be paused.${byHook ? '' : ' Until the swap each write is made twice, and fails if it does not fit the new definition.'}`,
    ]).join(' '),
    reversal: {
      instant: 'Until it takes effect, Cancel stops it. After that it takes another alter-table.',
      inplace: 'Until it takes effect, Cancel stops it and nothing is left. After that it takes another alter-table.',
      rolling:
        situation.before.digest === situation.after.digest
          ? 'A member that was rebuilt stays so. The switchover is not undone.'
          : 'Until the switchover, the replicas are changed back. After that it takes another alter-table.',
      copy: 'Until the swap, the copy is dropped and nothing is left. After that it takes another alter-table.',
    }[method],
  };
}

/** What the approval of the first change allows. */
export function describeStart({ method, situation, rolling }: Alteration, cluster: MysqlCluster): string {
  const name = nameOfTable(situation);
  if (method === 'copy') return `${name} is copied. The copy takes its place only after another approval.`;
  const replicas = rolling?.turns
    .map(({ member }) => member)
    .filter((it) => it !== rolling.handOver?.switchover.primary.name);
  if (!replicas) return `${name} is changed on every member of ${cluster.name}.`;
  return replicas.length > 0 ? `${name} is changed on ${list(replicas)}, one at a time.` : '';
}

const describeMethod = ({ method, situation: { inplace, byHook } }: Alteration): string =>
  ({
    instant: 'Only metadata changes.',
    inplace: `${inplace?.rebuilds ? 'The table is rebuilt' : inplace?.readsRows ? 'Every row is read' : 'No row is read'}, with LOCK=NONE.`,
    rolling: 'One member at a time, outside the binary log.',
    copy: `${byHook ? 'The copyTable hook' : PT_OSC} fills a new table, which then takes its place.`,
  })[method];

function describeDisk({ method, situation: { inplace, files } }: Alteration): string {
  const [once, twice] = [files.bytes, 2 * files.bytes].map(formatSize);
  if (method === 'copy') return `about ${twice} on each member, for the copy and its binary log.`;
  if (method === 'instant' || !inplace?.readsRows) return 'none.';
  return inplace.rebuilds
    ? `up to ${twice} on each member, for the new table and its sort files.`
    : `up to ${once} on each member, for the index and its sort files.`;
}

function describeTurns({ turns, handOver }: Rolling, primary: string): Lines {
  const successor = handOver?.switchover.candidate.name;
  return [
    turns.map(({ member }) => member !== primary && `${member}: is changed as a replica.`),
    successor && `${primary}: is changed last, as a replica of ${successor}, after a switchover.`,
    handOver?.switchover.forecast,
  ];
}
