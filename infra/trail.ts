/** Which audit trail a config means, and the records that wait in `dataDir` for it. */
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { type AuditEntry, AuditStore } from '../adapters/audit/store.js';
import { recordPolicies } from '../workflows/policy/changes.js';
import type { Config } from './config/load.js';
import { dataFile } from './data-dir.js';

const AUDIT_FILE = 'audit.db';
const POLICY_RETRY_MS = 1000;
const WAITING_FOLDER = 'unrecorded';

const localTrailFile = ({ dataDir }: Config): string => join(dataDir, AUDIT_FILE);

export const hasTrail = (config: Config): boolean => config.audit !== undefined || existsSync(localTrailFile(config));

/** For writers. With `whenDown` they start although the database is down, since a cut-over may be waiting for them. */
export async function openAudit(config: Config, whenDown?: (error: Error) => void): Promise<AuditStore> {
  let down = false;
  const audit = await AuditStore.open(
    config.audit ?? dataFile(config, AUDIT_FILE),
    whenDown &&
      ((error) => {
        down = true;
        whenDown(error);
      }),
  );
  try {
    if (config.audit && !down) await requireMigrated(config, audit);
    return audit;
  } catch (error) {
    await audit.close();
    throw error;
  }
}

/** For readers, to whom a fresh, empty trail would wrongly say that nothing ever happened. */
export const openExistingAudit = (config: Config): Promise<AuditStore> =>
  config.audit ? AuditStore.open(config.audit) : openLocalTrail(config);

export async function openLocalTrail(config: Config): Promise<AuditStore> {
  const file = localTrailFile(config);
  if (!existsSync(file)) throw new Error(`There is no audit trail at ${file}. Has dbabot run with this config?`);
  return AuditStore.open(file);
}

/**
 * A command never begins a trail, nor adds to a copy that only `audit migrate` has written. The file may still be in
 * use, and two chains cannot be joined.
 */
export async function isInUse(config: Config, audit: AuditStore): Promise<boolean> {
  if (!(await audit.head())) return false;
  if (!config.audit || !existsSync(localTrailFile(config))) return true;
  const local = await openLocalTrail(config);
  return !(await local.continues(audit).finally(() => local.close()));
}

async function requireMigrated(config: Config, shared: AuditStore): Promise<void> {
  if (!existsSync(localTrailFile(config))) return;
  const local = await openLocalTrail(config);
  if (await shared.continues(local).finally(() => local.close())) return;
  throw new Error(
    `${local.place} holds records that ${shared.place} lacks. Copy them with "dbabot audit migrate", or move the file away to begin a new trail.`,
  );
}

/** In the name of this process. */
export const recordPoliciesOf = (config: Config, audit: AuditStore): Promise<void> =>
  recordPolicies(audit, config, { id: `process:${hostname()}`, name: `dbabot on ${hostname()}` });

/** Records this process's policy before it acts on it or, if the trail is down, as soon as that is back. */
export async function keepPoliciesRecorded(
  config: Config,
  audit: AuditStore,
  log: Logger,
): Promise<{ stop(): Promise<void> }> {
  let stopped = false;
  const attempt = async (first: boolean): Promise<void> => {
    if (stopped) return;
    await recordPoliciesOf(config, audit).catch((err: unknown) => {
      if (first) log.error({ err }, 'The policy is not yet recorded');
      setTimeout(() => attempt(false), POLICY_RETRY_MS).unref();
    });
  };
  await attempt(true);
  return {
    async stop() {
      stopped = true;
    },
  };
}

let keptSoFar = 0;

/** Keeps a record that the trail could not take, and that has no workflow to wait in. Returns where. */
export function keepForLater(config: Config, entry: AuditEntry): string {
  const folder = dataFile(config, WAITING_FOLDER);
  mkdirSync(folder, { recursive: true });
  // Names sort in the order of appending, also when an intent and its outcome share a millisecond.
  const turn = String(keptSoFar++).padStart(9, '0');
  const file = join(folder, `${Date.parse(entry.at)}-${turn}-${randomUUID()}.json`);
  writeFileSync(`${file}.draft`, JSON.stringify(entry), { flush: true });
  renameSync(`${file}.draft`, file);
  return folder;
}

export async function recordWaiting({ dataDir }: Config, audit: AuditStore): Promise<void> {
  const folder = join(dataDir, WAITING_FOLDER);
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith('.json')) : [];
  for (const name of names.sort()) {
    const text = await readFile(join(folder, name), 'utf8').catch((error: NodeJS.ErrnoException) => {
      // A process that started at the same time has recorded it.
      if (error.code !== 'ENOENT') throw error;
    });
    if (text) await audit.append(JSON.parse(text) as AuditEntry);
    rmSync(join(folder, name), { force: true });
  }
}
