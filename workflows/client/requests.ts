/** Turns what someone asked for, in Slack or on the command line, into a request that the policy allows. */

import { randomInt } from 'node:crypto';
import type { AuditStore } from '../../adapters/audit/store.js';
import type { Registry } from '../../runbooks/registry.js';
import { type ResolvedProcedure, UsageError, usageOf } from '../../runbooks/resolve.js';
import type { Fleet, RunRequest } from '../contract/request.js';
import type { Signer } from '../contract/signing.js';
import { type Moment, parseMoment } from '../policy/moment.js';
import { type ClusterPolicy, checkTiming, Denied, policiesOf, quorumOf } from '../policy/rules.js';
import { nextOpening } from '../policy/weekly.js';

interface Asker extends Pick<RunRequest, 'requester' | 'channel' | 'breakGlass'> {
  zone?: string;
}

/** No vowels, so that an ID spells no word, and nothing that reads as another character. */
export const ID_ALPHABET = '23456789bcdfghjkmnpqrstvwxz';
const REFUSALS_NAMED = 5;

export async function draftRequest(
  {
    clusters,
    audit,
    signer,
    registry,
  }: { audit: AuditStore; signer: Signer; clusters: ClusterPolicy[]; registry: Registry },
  { procedure, reason, at, fleet, meaning }: ResolvedProcedure & { fleet?: Fleet },
  { zone, ...asker }: Asker,
): Promise<RunRequest> {
  const { cluster, runbook } = procedure;
  const { requester, breakGlass } = asker;
  const policies = policiesOf({ cluster, fleet, runbook }, clusters);
  const usage = usageOf(registry.pick(runbook));
  if (at !== undefined && (breakGlass || registry.pick(runbook).urgent))
    throw new UsageError(`${breakGlass ? 'Breaking glass' : runbook} is for now, so it takes no at=.`, usage);
  const start = at === undefined ? undefined : readStart(at, zone, policies);

  // An ordinary request keeps the fingerprint that it has always had, so that it still finds its open run.
  const identity = start || breakGlass ? [meaning, start?.at, breakGlass && requester.id] : meaning;
  const request: RunRequest = {
    id: Array.from({ length: 10 }, () => ID_ALPHABET[randomInt(ID_ALPHABET.length)]).join(''),
    ...procedure,
    fingerprint: signer.digest(identity).slice(0, 16),
    reason,
    ...asker,
    requestedAt: new Date().toISOString(),
    start,
    fleet,
  };
  quorumOf(request, policies);
  if (!reason && (breakGlass || policies.some(({ requireReason }) => requireReason)))
    throw new UsageError(
      `${breakGlass ? 'Breaking glass' : `A run on ${cluster}`} needs a reason. Add reason="…".`,
      usage,
    );

  // If the trail cannot be read, the worker finds that too, and refuses the run on a card.
  const refusals = await checkTiming(audit, registry, request, policies).catch(() => []);
  if (refusals.length === 0) return request;
  const words = refusals
    .slice(0, REFUSALS_NAMED)
    .map(({ seen = '', remedy }) => `${seen.replace(/\.$/, '')}. ${remedy}`);
  const more = refusals.length - words.length;
  throw new Denied([...words, ...(more > 0 ? [`There are ${more} more such.`] : [])].join(' '), { cluster, runbook });
}

function readStart(typed: string, ownZone: string | undefined, policies: ClusterPolicy[]): Moment {
  if (typed.toLowerCase() !== 'window') {
    const { at, zone } = parseMoment('at', typed, ownZone, Date.now());
    // UTC is shown in any case.
    return { at, zone: zone === 'UTC' ? (ownZone ?? zone) : zone };
  }
  const windows = policies.map((policy) => policy.windows);
  const opens = nextOpening(windows, Date.now());
  if (opens === undefined) {
    const why = windows.flat().length > 0 ? 'these clusters are never open together' : 'no maintenance window is set';
    throw new UsageError(`at=window: ${why}.`);
  }
  return { at: new Date(opens).toISOString(), zone: ownZone ?? 'UTC' };
}
