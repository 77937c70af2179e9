import type { HomeView, KnownBlock } from '@slack/types';
import type { AuditRecord } from '../../adapters/audit/store.js';
import type { ClusterSummary } from '../../runbooks/reports/types.js';
import type { RunMemo } from '../../workflows/contract/run.js';
import { describeFreeze, type Freeze } from '../../workflows/policy/freezes.js';
import { renderUnreviewed } from './audit.js';
import { code, context, escapeEntities, header, type Line, sections, text, when } from './blocks.js';
import { describeRun } from './lists.js';
import { briefly, isSound, withPrimaries } from './readiness.js';

export const REFRESH = 'refresh';
/** Of each list. It keeps the page within Slack's 100 blocks. */
export const HOME_LIST_LENGTH = 25;

export interface Listed extends RunMemo {
  link?: string;
}

export interface Health {
  at: string;
  clusters: ClusterSummary[];
}

export interface HomeContent {
  /** Absent when Temporal does not answer. */
  runs?: { mine: Listed[]; others: Listed[] };
  unreviewed: AuditRecord[];
  freezes: Freeze[];
  health: Health | 'checking' | 'unknown';
}

function capped(lines: string[], whenNone: string, where: string): KnownBlock[] {
  const more = lines.length - HOME_LIST_LENGTH;
  return sections([
    ...lines.slice(0, HOME_LIST_LENGTH),
    more > 0 && `And ${more} more: ${code(where)}`,
    lines.length === 0 && whenNone,
  ]);
}

const runLine = (run: Listed): string =>
  `${describeRun(run)}${run.link ? ` · <${escapeEntities(run.link)}|Open the card>` : ''}`;

function renderHealth(health: HomeContent['health'], slash: string): KnownBlock[] {
  if (typeof health === 'string')
    return sections([health === 'checking' ? 'Checking…' : 'No worker answered, so this is not known.']);
  const sound = health.clusters.filter(isSound);
  const troubled = health.clusters.flatMap(({ cluster, problems: [first] }) =>
    first ? [`🔴 *${text(cluster)}*: ${briefly(first)}`] : [],
  );
  const rest: Line = sound.length > 0 && `🟢 ${sound.map(withPrimaries).join(', ')}`;
  return [
    ...capped(troubled, '', `${slash} readiness`),
    ...sections([rest]),
    context(`Primaries are in brackets. Checked ${when(health.at)}`),
  ];
}

export function renderHome(content: HomeContent | undefined, slash: string): HomeView {
  const footer: KnownBlock[] = [
    { type: 'divider' },
    context(`In a channel, ${code(slash)} opens a form, and ${code(`${slash} help`)} lists the commands.`),
    {
      type: 'actions',
      elements: [{ type: 'button', action_id: REFRESH, text: { type: 'plain_text', text: 'Refresh' } }],
    },
  ];
  if (!content)
    return {
      type: 'home',
      blocks: [...sections(["You have no role on any cluster. Roles are set in dbabot's config."]), ...footer],
    };

  const { runs, unreviewed, freezes, health } = content;
  const unknown = !runs && 'Temporal did not answer, so this is not known.';
  const frozen = freezes.map((freeze) => `🧊 ${text(describeFreeze(freeze))}`);
  const blocks = [
    header('Awaiting your decision'),
    ...capped(runs?.mine.map(runLine) ?? [], unknown || 'Nothing awaits your decision.', `${slash} runs`),
    ...renderUnreviewed(unreviewed.slice(0, HOME_LIST_LENGTH)),
    header('Other open runs'),
    ...capped(runs?.others.map(runLine) ?? [], unknown || 'No other run is open.', `${slash} runs`),
    header('Cluster health'),
    ...capped(frozen, '', `${slash} clusters`),
    ...renderHealth(health, slash),
  ];
  return { type: 'home', blocks: [...blocks.slice(0, 100 - footer.length), ...footer] };
}
