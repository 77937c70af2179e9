import type { z } from 'zod';
import type { Action } from './action.js';
import type { Cluster, EngineName } from './cluster.js';
import type { Check, Plan, Table } from './plan.js';
import type { Probe } from './probe.js';

/** What runbooks and lookups have in common. */
export interface Offer {
  name: string;
  /** Absent if it serves every engine. */
  engine?: EngineName;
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
}

export interface Runbook extends Offer, Traits {
  plan(params: Record<string, unknown>, cluster: Cluster): Promise<Plan>;
  actions: Action[];
  probes: Probe[];
}

/** A question about one cluster that is answered with a list. It changes nothing, and needs no approval. */
export interface Lookup extends Offer {
  look(params: Record<string, unknown>, cluster: Cluster): Promise<Listing>;
}

export const suits = ({ engine }: Pick<Runbook, 'engine'>, cluster: { engine: EngineName }): boolean =>
  (engine ?? cluster.engine) === cluster.engine;

export function refusal(title: string, checks: Check[]): Plan {
  return { title, effects: [], risk: '', reversal: '', checks, steps: [], always: [] };
}

/** What a lookup found. */
export interface Listing {
  title: string;
  /** `key` is what people copy into their next command. `data` is the same for programs. */
  items: { key: string; text: string; data: object }[];
  /** Rows in place of items. */
  table?: Table;
  notes: string[];
}
