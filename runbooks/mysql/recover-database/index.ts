import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers } from '../../../adapters/mysql/connection.js';
import { SYSTEM_DATABASES } from '../../../adapters/mysql/databases.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { count, formatTime } from '../../../adapters/units.js';
import type { Check, Gate, Plan } from '../../../workflows/contract.js';
import { anyFailed, must } from '../../checks.js';
import { didYouMean } from '../../nearest.js';
import {
  memberList,
  optionalName,
  optionalParameter,
  optionalTime,
  optionalYesNo,
  parameter,
} from '../../parameters.js';
import { removeRebuilt, scratchCleanUp, verifyBackup, verifyStep } from '../../restore/actions.js';
import { describeBackup } from '../../restore/choose.js';
import { optionalNewName } from '../../restore/names.js';
import { type Runbook, refusal } from '../../runbook.js';
import { behind } from '../../steps.js';
import { retryGate, sameServers } from '../identity.js';
import {
  chooseLanding,
  describeLanding,
  describeReversal,
  landingActions,
  landingProbe,
  landingSteps,
  warnOfParents,
} from '../restore/steps.js';
import { rebuild } from './rebuild.js';
import { surveyHistory, surveyProbe } from './survey.js';

function parseGtids(text: string): string | undefined {
  try {
    // Several that were pasted one after the other have spaces between them.
    return GtidSet.parse(text.replace(/\s+(?=[0-9a-f]{8}-[0-9a-f]{4}-)/gi, ',')).toString() || undefined;
  } catch {
    return undefined;
  }
}

const params = z
  .object({
    db: parameter(z.string(), { kind: 'name', description: 'The database to recover.' }),
    skip: optionalParameter(
      { kind: 'name', description: 'The transactions to leave out, as a GTID set. /dba find-transactions finds them.' },
      'a GTID set, such as 3e11fa47-71ca-11e1-9e33-c80aa9429562:23',
      parseGtids,
    ),
    until: optionalTime('Apply only what was committed before this time.'),
    as: optionalNewName('The new name. Default: the old one with _restored.'),
    replace: optionalYesNo("After one more approval, swap it for the original's tables, which are kept."),
    backup: optionalName('The backup to start from. Default: the newest that is early enough.'),
    overwrite: optionalYesNo(
      'Where a later change clashes with a recovered row, let the later one win. Default: stop.',
    ),
    without: memberList('Members not to wait for, separated by commas.'),
  })
  .check(({ value, issues }) => {
    if (value.skip === undefined && value.until === undefined)
      issues.push({ code: 'custom', path: ['skip= or until'], message: '', input: value });
  });

export const recoverDatabase: Runbook<typeof params, MysqlCluster> = {
  name: 'recover-database',
  engine: 'mysql',
  summary: 'Rebuild one database from a backup and the binary logs, without a mistake, and load it under a new name.',
  single: true,
  example: 'db=shop skip=3e11fa47-71ca-11e1-9e33-c80aa9429562:23',
  params,
  plan: (given, cluster) => Readers.use(cluster, (readers) => plan(given, readers)),
  actions: [verifyBackup, rebuild, removeRebuilt, ...landingActions],
  probes: [surveyProbe, landingProbe, sameServers],
};

async function plan(given: z.output<typeof params>, readers: Readers): Promise<Plan> {
  const { db, skip = '', until } = given;
  const title = `Recover ${db} in ${readers.cluster.name}`;
  const landing = await chooseLanding([db], given, readers);
  if (!('destination' in landing)) return refusal(title, landing.checks);
  const { primary } = landing.destination;
  const { manifest, source, ...history } = await surveyHistory(
    { db, skip, until, backup: given.backup },
    landing.destination,
    readers,
  );
  const known = [...(manifest?.databases.map(({ name }) => name) ?? []), ...landing.taken];
  const checks = [...landing.checks, ...history.checks, ...(manifest ? [checkKnown(given, known)] : [])];
  if (anyFailed(checks) || !manifest || !source) return refusal(title, checks);

  const args = { db, skip, until, backup: manifest.name, source: source.name };
  const { as } = landing.targets[0] ?? {};
  const stop = until === undefined ? undefined : formatTime(until, { milliseconds: true });
  const reach = `${stop ? `up to ${stop}` : 'up to now'}${skip && `, without ${count(GtidSet.parse(skip).size, 'transaction')}`}`;
  const first: Gate = {
    title: `Rebuild ${db} on a scratch server`,
    confirm: `${db} is rebuilt ${reach}. The cluster is only read, until the next approval.`,
    probe: surveyProbe.name,
    args: { ...args, ...landing.args },
    facts: { ...landing.facts, ...history.facts },
    onRefusal: 'undo',
  };
  const second: Gate = {
    title: `Load the rebuilt ${db} into the cluster, as ${as}`,
    confirm: `${as} is created on ${primary.name}, and replicated.`,
    probe: landingProbe.name,
    args: landing.args,
    facts: landing.facts,
    onRefusal: 'undo',
  };
  const rebuilding = rebuild.call(`Rebuild ${db} on a scratch server, and count its rows`, [], {
    ...args,
    overwrites: given.overwrite ?? false,
    primary: primary.name,
  });
  return {
    title,
    effects: [
      `A scratch server on the worker's host loads ${describeBackup(manifest)}, and applies the logs of ${source.name} ${reach}.`,
      "Its row counts are shown beside production's, for a second approval.",
      ...describeLanding(landing, manifest),
    ],
    risk: `Later changes are applied as they were logged, even those that were computed from the mistake.${given.overwrite ? ' Where one clashes with a recovered row, that row is overwritten.' : ''} Every member needs room for the copy.`,
    reversal: `${describeReversal(landing)} The scratch server is always removed.`,
    checks: [...checks, ...warnOfParents(landing, manifest)],
    steps: [
      ...behind(first, [verifyStep(manifest.name), { ...rebuilding, undo: 'not-needed', lengthy: 'restarts' }]),
      ...behind(
        second,
        landingSteps(landing, { loses: stop && `What was written from ${stop} on is then only there.` }),
      ),
    ],
    always: [scratchCleanUp],
    retryGate: retryGate([primary]),
  };
}

/** Whoever names the backup too may mean a database that came and went since. */
function checkKnown({ db, backup, replace }: z.output<typeof params>, known: string[]): Check {
  const names = known.filter((name) => !SYSTEM_DATABASES.includes(name));
  return must(
    'The database is known',
    undefined,
    names.includes(db) || (backup !== undefined && !SYSTEM_DATABASES.includes(db)),
    {
      expected: 'one of yours that is in the backup or on the primary',
      seen: `not ${db}`,
      remedy: `For one that was created and dropped since a backup, name that backup with backup=.${replace ? '' : didYouMean(db, names)}`,
    },
  );
}
