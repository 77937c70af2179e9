/** One look at some clusters. It changes nothing on them. */

import { ApplicationFailure } from '@temporalio/activity';
import type { AuditRecord } from '../../adapters/audit/store.js';
import type { Call } from '../../runbooks/kit/plan.js';
import { withoutRowKey } from '../../runbooks/reports/status/trouble.js';
import type { Report, Trouble } from '../../runbooks/reports/types.js';
import { lastOpenStep } from '../client/open-step.js';
import type { Signed } from '../contract/signing.js';
import type { Look, News, Sighting } from '../contract/watch.js';
import type { ClusterPolicy } from '../policy/rules.js';
import { findNews, keyOf, readOpenAlerts, readSnoozes } from '../watch/alerts.js';
import { backupTimes, fullStatus, judgeBackups } from '../watch/status.js';
import { mapClusters } from './readiness.js';
import { clusterToRead, type WorkerServices } from './services.js';

export async function lookForTrouble(
  services: WorkerServices,
  signed: Signed<string[]>,
  earlier: Sighting[],
): Promise<{ look: Look; news?: Signed<News[]> }> {
  const { signer, config, log } = services;
  if (!signer.verify('watch', signed)) throw ApplicationFailure.nonRetryable('The schedule is not signed by a worker.');
  const found = await mapClusters(
    config.policies.filter(({ name }) => signed.payload.includes(name)),
    (policy) =>
      lookAt(services, policy, earlier).catch((err: unknown) => {
        log.error({ err, cluster: policy.name }, 'The watch could not look at a cluster');
        return [];
      }),
  );
  const [seen, at] = [found.flat(), new Date().toISOString()];
  const news = seen.flatMap((each) => each.news);
  return {
    look: { at, clusters: seen.map(({ cluster }) => cluster), sightings: seen.flatMap(({ sightings }) => sightings) },
    news: news.length > 0 ? signer.sign('alerts', news) : undefined,
  };
}

async function lookAt(
  services: WorkerServices,
  policy: ClusterPolicy,
  earlier: Sighting[],
): Promise<{ cluster: string; sightings: Sighting[]; news: News[] }[]> {
  const [{ audit }, cluster] = [services, policy.name];
  const target = await clusterToRead(services, cluster);
  const { problems, members } = policy.watch
    ? await fullStatus(target, [policy])
    : { problems: await judgeBackups(target, backupTimes(policy)), members: [] };
  const troubles = problems.map(withoutRowKey);
  const isCaused = troubles.length > 0 ? await causedByRun(services, cluster, members) : () => false;
  const sightings = troubles
    .filter((trouble) => !isCaused(trouble))
    .map((trouble) => ({ cluster, key: keyOf(trouble), kind: trouble.kind, member: trouble.member }));
  const lasting = sightings.flatMap(({ key }) =>
    earlier.some((it) => it.cluster === cluster && it.key === key) ? key : [],
  );
  const [{ open }, snoozes] = [
    await readOpenAlerts(audit, cluster),
    troubles.length > 0 ? await readSnoozes(audit, cluster) : [],
  ];
  const news = findNews({ cluster, troubles, lasting, open, snoozes, now: new Date().toISOString() });
  return [{ cluster, sightings, news }];
}

/** Only while a step is at work. A run that waits for a person excuses nothing. */
async function causedByRun(
  { audit, config }: WorkerServices,
  cluster: string,
  members: Report['members'],
): Promise<(trouble: Trouble) => boolean> {
  const step = await lastOpenStep(audit, cluster);
  const records: AuditRecord[] = step ? await audit.find({ run: step.run, kinds: ['intent', 'outcome'] }) : [];
  if (records.at(-1)?.kind !== 'intent') return () => false;
  const { causes = [] } = config.registry().runbooks.find(({ name }) => name === step?.runbook) ?? {};
  const touched = records.flatMap(({ data }) => (data as Partial<Call>).members ?? []);
  const writes = members.some(({ name, role }) => role === 'primary' && touched.includes(name));
  return ({ kind, member }) =>
    causes.includes(kind) && (!member || kind === 'proxy' || touched.includes(member) || (kind === 'lag' && writes));
}
