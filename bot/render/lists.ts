import type { KnownBlock } from '@slack/types';
import { count } from '../../runbooks/registry.js';
import { commandOf, type Listing, type Report, type RunMemo } from '../../workflows/contract.js';
import { describeFreeze, type Freeze } from '../policy/freezes.js';
import type { ClusterPolicy } from '../policy/rules.js';
import type { RunList } from '../run-reader.js';
import { channelLink, code, context, header, sections, text, titled, when } from './blocks.js';
import { STATES } from './card.js';
import { describeMembers } from './members.js';
import { describeCheck } from './plan.js';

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
      const notes = [labelled.join(' '), ...describePolicy(cluster), frozen(freezes?.get(name))];
      return [`• *${text(name)}* (${engine}): ${text(members.join(', '))}`, ...notes].filter(Boolean).join(' · ');
    }),
  );

export const renderReport = ({ title, members, problems }: Report, freeze?: Freeze): KnownBlock[] => [
  header(title),
  ...sections([frozen(freeze), ...describeMembers(members)]),
  ...sections(problems.map(describeCheck)),
];

export const renderListing = ({ title, items, notes }: Listing): KnownBlock[] => [
  header(title),
  ...sections(items.map((item) => `${code(item.key)}  ${text(item.text)}`)),
  ...sections(notes.map(text)),
];

export const describeRun = ({ request, state }: RunMemo): string =>
  `${STATES[state].icon} ${code(request.id)} *${state}* · ${text(commandOf(request))} · ${text(request.requester.name)}, ${when(request.requestedAt)}`;

export const renderRunList = ({ runs, incomplete }: RunList): KnownBlock[] => [
  ...titled('Runs', runs.length > 0 ? runs.map(describeRun) : ['There are none.']),
  ...(incomplete ? [context('Temporal did not answer, so open runs are not listed.')] : []),
];
