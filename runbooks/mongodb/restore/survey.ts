import type { Manifest } from '../../../adapters/backups/manifest.js';
import type { MongoConnections } from '../../../adapters/mongodb/connection.js';
import type { RestoreRequest } from '../../kit/backups/define-restore.js';
import { nameTargets, type Target } from '../../kit/backups/names.js';
import type { Survey } from '../../kit/define.js';
import { restoreProbe, surveyLoad } from '../lib/destination.js';

export interface Restoration {
  manifest: Manifest;
  targets: Target[];
  primary: string;
  members: string[];
  /** It was written to during the dump. */
  replays: boolean;
}

export async function survey(
  { manifest, databases, as, without }: RestoreRequest,
  readers: MongoConnections,
): Promise<Survey<Restoration>> {
  const replays = manifest.databases.some(({ name, changing }) => changing && databases.includes(name));
  const args = { backup: manifest.name, free: as ? [as] : [], without, replays };
  const { checks, facts, primary, members, taken } = await surveyLoad(args, readers);
  if (!primary) return { checks };
  const targets = nameTargets(databases, as, taken);
  return {
    checks,
    found: { manifest, targets, primary, members, replays },
    recheck: restoreProbe.expects({ ...args, free: targets.map((target) => target.as) }, facts),
  };
}
