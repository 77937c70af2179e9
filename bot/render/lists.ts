import type { KnownBlock } from '@slack/types';
import { count } from '../../adapters/units.js';
import type { Table } from '../../runbooks/kit/plan.js';
import type { Item, Listing } from '../../runbooks/kit/runbook.js';
import type { RunList } from '../../workflows/client/run-reader.js';
import { commandOf } from '../../workflows/contract/request.js';
import type { RunMemo } from '../../workflows/contract/run.js';
import { describeFreeze, type Freeze } from '../../workflows/policy/freezes.js';
import type { ClusterPolicy } from '../../workflows/policy/rules.js';
import type { Line } from './blocks.js';
import { channelLink, code, context, fixedWidth, header, sections, text, titled, when } from './blocks.js';
import { STATES } from './card.js';
import type { NextSteps } from './next-steps.js';

const WIDEST_COLUMN = 40;

const frozen = (freeze?: Freeze): string | undefined => freeze && `🧊 ${text(describeFreeze(freeze))}`;

/** What sets a cluster's policy apart from the default. */
export const describePolicy = ({ approvals, requireReason, windows, channels, routines }: ClusterPolicy): string[] =>
  [
    approvals !== 1 && (approvals === 0 ? 'no approval' : count(approvals, 'approval')),
    requireReason && 'needs a reason',
    windows.length > 0 && `windows: ${text(windows.map((window) => window.text).join('; '))}`,
    ...routines.map(({ runbook, time }) => text(`${runbook} ${time.text}`)),
    channels.length > 0 && `only in ${channels.map(channelLink).join(' ')}`,
  ].filter((trait) => trait !== false);

export const renderClusters = (clusters: ClusterPolicy[], freezes?: Map<string, Freeze>): KnownBlock[] =>
  titled(
    'Clusters',
    clusters.map((cluster) => {
      const { name, engine, members, labels = {} } = cluster;
      const labelled = Object.entries(labels).map((label) => code(label.join(':')));
      const notes = [
        labelled.join(' '),
        ...describePolicy(cluster),
        ...Object.keys(cluster.perRunbook ?? {}).map((runbook) => text(`${runbook} has a policy of its own`)),
        frozen(freezes?.get(name)),
      ];
      return [`• *${text(name)}* (${engine}): ${text(members.join(', '))}`, ...notes].filter(Boolean).join(' · ');
    }),
  );

/** Each row is a span of code, in which columns line up and nothing is markup. */
function renderTable({ columns, rows }: Table): KnownBlock[] {
  const cells = [columns, ...rows].map((row) => row.map((cell) => String(cell).replace(/\s+/g, ' ')));
  const widths = columns.map((_, index) =>
    Math.min(WIDEST_COLUMN, Math.max(...cells.map((row) => row[index]?.length ?? 0))),
  );
  const line = (row: string[]): string => row.map((cell, index) => cell.padEnd(widths[index] ?? 0)).join(' │ ');
  return rows.length > 0 ? sections(cells.map((row) => fixedWidth(line(row)))) : [];
}

const DEEPEST = 4;

/** Items without a button share their blocks, of which a message takes only so many. */
function renderItems(items: Item[], next: NextSteps): KnownBlock[] {
  const [blocks, lines] = [[] as KnownBlock[], [] as Line[]];
  for (const [index, item] of items.entries()) {
    const { heading, depth = 0, statement } = item;
    const indent = '\u2003'.repeat(Math.min(DEEPEST, depth));
    const own = [
      `${indent}${depth > 0 ? '↳ ' : ''}${code(item.key)}  ${text(item.text)}`,
      statement && `${indent}${code(statement)}`,
    ];
    lines.push(heading && heading !== items[index - 1]?.heading && `*${text(heading)}*`);
    if (item.next) blocks.push(...sections(lines.splice(0)), ...next.beside(own, item.next));
    else lines.push(...own);
  }
  return [...blocks, ...sections(lines)];
}

export const renderListing = ({ title, items, table, notes }: Listing, next: NextSteps): KnownBlock[] => [
  header(title),
  ...renderItems(items, next),
  ...(table ? renderTable(table) : []),
  ...sections(notes.map(text)),
];

export const describeRun = ({ request, state }: RunMemo): string =>
  `${STATES[state].icon} ${code(request.id)} *${STATES[state].label}* · ${text(commandOf(request))} · ${text(request.requester.name)}, ${when(request.requestedAt)}`;

export const renderRunList = ({ runs, incomplete }: RunList): KnownBlock[] => [
  ...titled('Runs', runs.length > 0 ? runs.map(describeRun) : ['There are none.']),
  ...(incomplete ? [context('Temporal did not answer, so open runs are not listed.')] : []),
];
