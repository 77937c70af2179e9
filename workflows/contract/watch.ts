/** What the watch's workflow, the worker and the bot exchange. */

import type { Trouble } from '../../runbooks/reports/types.js';
import type { Person } from './request.js';

export interface Sighting extends Pick<Trouble, 'kind' | 'member'> {
  cluster: string;
  /** Tells it from the cluster's other trouble, for as long as it lasts. */
  key: string;
}

/** The result of one workflow, which its Schedule hands to the next. */
export interface Look {
  at: string;
  clusters: string[];
  sightings: Sighting[];
}

export interface Snooze {
  /** Absent for all of the cluster's trouble. */
  key?: string;
  until: string;
  by: Person;
}

export interface Alert {
  key: string;
  trouble: Trouble;
  since: string;
  snooze?: Snooze;
}

export interface News {
  cluster: string;
  /** `remind`: it has outlasted its snooze. */
  what: 'raise' | 'redraw' | 'remind' | 'clear';
  alert: Alert;
}
