import type { z } from 'zod';
import type { Action } from './action.js';
import type { Cluster, EngineName } from './cluster.js';
import type { Check, NextStep, Plan, Table, TroubleKind } from './plan.js';
import type { Probe } from './probe.js';

/** What runbooks and lookups have in common. */
export interface Offer {
  name: string;
  /** Absent if it serves every engine. */
  engine?: EngineName;
  /** It works on a Galera cluster too. */
  onGalera?: boolean;
  summary: string;
  /** Parameters as one would type them. */
  example: string;
  /** Each field takes text. Help, the form and validation come from it. */
  params: z.ZodObject;
  /** Set for a team's own. */
  file?: RunbookFile;
}

export interface RunbookFile {
  path: string;
  /** Of the version that this process has loaded. */
  digest: string;
  /** Of what is on disk now. */
  readDigest(): string;
}

export interface Traits {
  /** It ends an outage, so it waits for no maintenance window, and is neither scheduled nor run on a fleet. */
  urgent?: boolean;
  /** It is about one cluster's data, so it is not run on a fleet. */
  single?: boolean;
  /** It changes nothing on the cluster, so no freeze or maintenance window holds it up. */
  readsOnly?: boolean;
  /** It changes neither data, settings nor roles, so it does not wait for the cluster's lock. */
  lockless?: boolean;
  /** It is routine work that can simply be done again, so a run that `overtakes` may cancel it. */
  yields?: boolean;
  /** The trouble that its steps bring on their members, and that the watch is quiet about meanwhile. */
  causes?: TroubleKind[];
}

/** For a runbook that takes members out of service, or changes their roles. */
export const OUTAGES: TroubleKind[] = [
  'unreachable',
  'no-primary',
  'replication',
  'errant-gtids',
  'lag',
  'proxy',
  'setup',
];

export interface Runbook extends Offer, Traits {
  plan(params: Record<string, unknown>, cluster: Cluster): Promise<Plan>;
  actions: Action[];
  probes: Probe[];
  /** In a fleet that has clusters of this engine, those of another are passed over. */
  fleetEngine?: EngineName;
  /** For parameters that depend on the cluster's config. */
  paramsOn?(cluster: Tailoring): z.ZodObject;
}

/** What the bot and the worker both know of a cluster. */
interface Tailoring {
  name: string;
  variables?: string[];
}

export const paramsFor = (offer: Runbook | Lookup, cluster: Tailoring): z.ZodObject =>
  ('paramsOn' in offer && offer.paramsOn?.(cluster)) || offer.params;

/** A question about one cluster that is answered with a list. It changes nothing, and needs no approval. */
export interface Lookup extends Offer {
  look(params: Record<string, unknown>, cluster: Cluster): Promise<Listing>;
}

export const suits = ({ engine }: Pick<Runbook, 'engine'>, cluster: { engine: EngineName }): boolean =>
  (engine ?? cluster.engine) === cluster.engine;

export function refusal(title: string, checks: Check[]): Plan {
  return { title, effects: [], risk: '', reversal: '', checks, steps: [], always: [] };
}

export interface Item {
  /** What people copy into their next command. */
  key: string;
  text: string;
  /** The same for programs. */
  data: object;
  /** Shown above the first of the items that share it. */
  heading?: string;
  /** How far it is indented, in a tree. */
  depth?: number;
  statement?: string;
  next?: NextStep;
}

/** What a lookup found. */
export interface Listing {
  title: string;
  items: Item[];
  /** Rows in place of items. */
  table?: Table;
  notes: string[];
}
