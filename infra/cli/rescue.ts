/** `dbabot rescue`: the one command that changes a cluster without Slack and Temporal. */

import { randomUUID } from 'node:crypto';
import type { AuditEntry, AuditStore } from '../../adapters/audit/store.js';
import type { Statement } from '../../adapters/cluster.js';
import { messageOf, sentenceOf } from '../../adapters/errors.js';
import type { MysqlCluster } from '../../adapters/mysql/cluster.js';
import { header, sections, text, titled } from '../../bot/render/blocks.js';
import { describeMembers } from '../../bot/render/members.js';
import { toPlainText } from '../../bot/render/plain-text.js';
import { describeCheck } from '../../bot/render/plan.js';
import type { ActionContext } from '../../runbooks/kit/action.js';
import { proxiesOf } from '../../runbooks/mysql/lib/proxysql/views.js';
import { rescue as carryOut, type Diagnosis, diagnose, type RescueOptions } from '../../runbooks/mysql/rescue/index.js';
import { reportMembers } from '../../runbooks/reports/status/index.js';
import type { Report } from '../../runbooks/reports/types.js';
import { pick, pickCluster } from '../../runbooks/resolve.js';
import { withRecords } from '../../workflows/activities/cluster-records.js';
import { lastOpenStep } from '../../workflows/client/open-step.js';
import { type Config, loadConfig } from '../config/load.js';
import { keepForLater, openAudit, openLocalTrail, recordWaiting } from '../trail.js';
import { confirm, personAtKeyboard, recordUse } from './operator.js';
import type { Options } from './read-commands.js';

export interface RescueFlags extends Options {
  primary?: string;
  without?: string;
  reason?: string;
  yes?: boolean;
}

const USAGE = 'rescue <cluster> [--primary <member>] [--without <members>] [--reason <text>] [--yes]';

export async function rescue(typed: string, flags: RescueFlags): Promise<void> {
  const config = loadConfig(flags.config, ['databases']);
  const configured = pickCluster(typed, config.clusters, USAGE);
  if (configured.engine !== 'mysql')
    throw new Error(`${configured.name} elects its own primary, so it needs no rescue. Look at "dbabot status".`);
  const names = configured.members.map(({ name }) => name);
  const member = (name: string): string => pick('member', name, names, USAGE);
  const options: RescueOptions = {
    primary: flags.primary === undefined ? undefined : member(flags.primary),
    without: (flags.without?.split(/[\s,]+/).filter(Boolean) ?? []).map((name) =>
      pick('member', name, [...names, ...proxiesOf(configured)], USAGE),
    ),
  };

  // Writes must be able to come back whatever state the trail is in.
  const audit = await (config.audit ? openAudit(config, warn) : openLocalTrail(config)).catch(warn);
  try {
    const cluster = (audit ? await withRecords(configured, audit) : configured) as MysqlCluster;
    const [report, diagnosis, openRun] = await Promise.all([
      reportMembers(cluster),
      diagnose(cluster, options),
      audit && describeOpenRun(audit, cluster.name).catch(() => undefined),
      audit && recordUse(audit, config, { words: ['rescue', cluster.name] }).catch(() => undefined),
    ]);
    if (!flags.json) console.log(describe(report, diagnosis, openRun));
    const wanted = diagnosis.steps.length > 0;
    const confirmed = wanted && (flags.yes || (!flags.json && (await confirm(cluster.name))));
    const result = confirmed ? await act({ config, audit, cluster, flags }, diagnosis, options) : undefined;

    if (flags.json) console.log(JSON.stringify({ status: report.members, openRun, ...diagnosis, result }, null, 2));
    else if (wanted) console.log(`\n${toPlainText(sections([text(result?.summary ?? 'Nothing was changed.')]))}`);
    if (diagnosis.problems.length > 0 || (wanted && result?.status !== 'done')) process.exitCode = 1;
  } finally {
    await audit?.close();
  }
}

function warn(error: unknown): undefined {
  console.error(messageOf(error));
  return undefined;
}

async function describeOpenRun(audit: AuditStore, cluster: string): Promise<string | undefined> {
  const step = await lastOpenStep(audit, cluster);
  if (!step) return undefined;
  return `Run ${step.run} (${step.runbook}) is open. At ${step.at} it began: ${step.summary}. Once a worker and Temporal are back, it goes by what the servers show.`;
}

function describe(
  { title, members, proxies = [] }: Report,
  { problems, primary, why, steps }: Diagnosis,
  openRun?: string,
): string {
  const verdict =
    steps.length > 0
      ? `${primary} is to be the primary: ${why}.`
      : `${primary} is the one writable primary, so there is nothing to rescue.`;
  return toPlainText([
    header(title),
    ...sections(describeMembers([...members, ...proxies])),
    ...sections([openRun && text(openRun)]),
    ...titled('dbabot cannot rescue it', problems.map(describeCheck)),
    ...sections([primary && text(verdict)]),
    ...titled(
      'Steps',
      steps.map((step, index) => `${index + 1}. ${text(step)}`),
    ),
  ]);
}

interface Setting {
  config: Config;
  audit?: AuditStore;
  cluster: MysqlCluster;
  flags: RescueFlags;
}

interface Result {
  status: 'done' | 'partial' | 'failed';
  summary: string;
  statements: Statement[];
}

async function act(setting: Setting, diagnosis: Diagnosis, options: RescueOptions): Promise<Result> {
  const { cluster, flags } = setting;
  const { primary, steps } = diagnosis;
  const id = `rescue-${randomUUID().slice(0, 8)}`;
  const actor = personAtKeyboard(setting.config);
  const write = (kind: string, summary: string, data: object): Promise<void> =>
    record(setting, {
      key: `${id}/${kind}`,
      at: new Date().toISOString(),
      kind,
      cluster: cluster.name,
      actor,
      summary,
      data,
    });

  const reason = flags.reason ? `: ${flags.reason}` : '';
  await write('rescue', `${actor.name} began a rescue, with ${primary} as the primary${reason}`, {
    id,
    primary,
    steps,
    without: options.without,
    reason: flags.reason,
  });
  const statements: Statement[] = [];
  const ending = await carryOut(diagnosis, options, contextFor(id, cluster, diagnosis, statements)).then(
    (failures) => ({
      status: failures.length > 0 ? ('partial' as const) : ('done' as const),
      summary: [`${primary} is the one writable primary.`, ...failures.map((it) => `This failed: ${it}`)].join(' '),
    }),
    (error: unknown) => ({ status: 'failed' as const, summary: sentenceOf(error) }),
  );
  await write('rescue-outcome', `${ending.status}: ${ending.summary}`, { id, ...ending, statements });
  if (ending.status !== 'failed') await write('primary', `The primary is ${primary}`, { primaries: [primary] });
  return { ...ending, statements };
}

async function record({ config, audit }: Setting, entry: AuditEntry): Promise<void> {
  try {
    if (!audit) throw new Error('it could not be opened');
    await recordWaiting(config, audit);
    await audit.append(entry);
  } catch (error) {
    console.error(`The audit trail cannot be written: ${sentenceOf(error)}`);
    try {
      console.error(`The record waits in ${keepForLater(config, entry)}, and is added when dbabot next starts there.`);
    } catch {
      console.error(`Nor can it be kept on disk, so keep it yourself: ${JSON.stringify(entry)}`);
    }
  }
}

/** There is no Temporal to ask, and no approval to run out: the person's confirmation stands for both. */
function contextFor(
  run: string,
  cluster: MysqlCluster,
  { members }: Diagnosis,
  statements: Statement[],
): ActionContext {
  const unavailable = (): Promise<never> => Promise.reject(new Error('A rescue has no plan in the audit trail.'));
  return {
    run,
    cluster,
    members,
    signal: new AbortController().signal,
    resumed: false,
    patient: false,
    isCancelled: () => false,
    isPaused: async () => false,
    startBy: Number.POSITIVE_INFINITY,
    approvedUntil: Number.POSITIVE_INFINITY,
    progress: (progress) => console.error(`${progress.text}…`),
    confirmCurrent: async () => undefined,
    log: (statement) => statements.push(statement),
    attachment: unavailable,
    recordMembership: unavailable,
    announce: unavailable,
  };
}
