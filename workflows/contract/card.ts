/** What a card's workflow and the bot exchange. */

import type { ClusterSummary } from '../../runbooks/reports/types.js';
import type { RunRequest } from './request.js';
import type { RunState } from './run.js';
import type { Signed } from './signing.js';
import type { News } from './watch.js';

export interface CardTarget {
  request: RunRequest;
  /** Temporal's run ID: the workflow ID alone may by now belong to a later, identical request. */
  execution: string;
}

export interface PostedCard {
  channel: string;
  ts: string;
  /** Of the blocks last drawn, so that an unchanged card costs no Slack call. */
  digest: string;
  /** What it showed apart from progress. */
  stage?: string;
  /** The keys of the replies already in the thread. */
  replies: string[];
}

export type Placement = { card: PostedCard } | { problem: string };

export interface Drawn {
  /** Absent when the message is gone and must be posted again. */
  card?: PostedCard;
  state: RunState;
  /** When to draw again although nothing has changed, for a reminder or for progress. */
  wakeAt?: string;
  /** The run has ended, but the receipt lacks the audit trail's head. */
  unrecorded?: boolean;
}

export interface SlackActivities {
  postCard(target: CardTarget): Promise<Placement>;
  drawCard(target: CardTarget, card: PostedCard): Promise<Drawn>;
  postReadiness(report: Signed<ClusterSummary[]>): Promise<void>;
  postAlerts(news: Signed<News[]>): Promise<void>;
}
