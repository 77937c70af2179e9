import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AuditStore } from '../../adapters/audit/store.js';
import { parseArguments } from '../../bot/grammar.js';
import { sections, text } from '../../bot/render/blocks.js';
import { renderRun } from '../../bot/render/card.js';
import { toPlainText } from '../../bot/render/plain-text.js';
import { resolveProcedure, UsageError } from '../../runbooks/resolve.js';
import { draftRequest } from '../../workflows/client/requests.js';
import { RunControl } from '../../workflows/client/run-control.js';
import { RunReader, type RunRef } from '../../workflows/client/run-reader.js';
import type { Verdict } from '../../workflows/contract/decision.js';
import type { RunRequest } from '../../workflows/contract/request.js';
import { isFinal, type RunView } from '../../workflows/contract/run.js';
import type { Signer } from '../../workflows/contract/signing.js';
import { pinTimes } from '../../workflows/policy/moment.js';
import { approvalExpiry, Denied, policiesOf } from '../../workflows/policy/rules.js';
import { type Config, loadConfig } from '../config/load.js';
import { registryFor } from '../config/runbooks.js';
import { loadSigner } from '../data-dir.js';
import { findTemporal, temporalClient } from '../temporal.js';
import { openExistingAudit } from '../trail.js';
import { answerTo, confirm, loginName, personAtKeyboard } from './operator.js';
import { namesIn, type Options } from './read-commands.js';

export interface BreakGlassFlags extends Options {
  yes?: boolean;
}

interface Setting {
  config: Config;
  signer: Signer;
  control: RunControl;
  reader: RunReader;
  flags: BreakGlassFlags;
}

const USAGE = 'break-glass <runbook> <cluster> --reason <text> [name=value ...] [--yes]';
const LOOK_MS = 300;

export async function breakGlass(runbook: string, args: string[], flags: BreakGlassFlags): Promise<void> {
  const config = loadConfig(flags.config, ['signing', 'temporal']);
  const target = findTemporal(config);
  if (!target)
    throw new Error(
      'No Temporal server is known, and this needs one and a worker. Without them there is "dbabot rescue".',
    );
  const [temporal, signer, audit] = [
    temporalClient(config, target),
    loadSigner(config),
    await openExistingAudit(config),
  ];
  try {
    const control = new RunControl(temporal, signer);
    const run = await control.start(await requestFrom(runbook, args, { config, signer, audit }));
    console.error(`Run ${run.request.id}. It goes on without this command, and the same command finds it again.`);
    const view = await follow(run, { config, signer, control, reader: new RunReader(audit, temporal), flags });
    if (flags.json) console.log(JSON.stringify({ id: view.request.id, ...view }, null, 2));
    else if (isFinal(view.state)) console.log(`\n${toPlainText(renderRun(view), namesIn(view))}`);
    if (!['succeeded', 'unchanged'].includes(view.state)) process.exitCode = 1;
  } finally {
    await audit.close();
  }
}

async function requestFrom(
  runbook: string,
  args: string[],
  { config, signer, audit }: { config: Config; signer: Signer; audit: AuditStore },
): Promise<RunRequest> {
  const requester = personAtKeyboard(config);
  try {
    const { words, params } = parseArguments(args);
    const registry = registryFor(runbook, config);
    const chosen = registry.pick(runbook, USAGE);
    const resolved = resolveProcedure(chosen, words, await pinTimes(chosen, params), config.policies);
    const [policy] = policiesOf(resolved.procedure, config.policies);
    if (!Object.hasOwn(config.logins, loginName()))
      throw new Denied(
        `The login ${loginName()} is not under logins in dbabot's config, so nobody knows whose it is.`,
        { cluster: policy?.name },
      );
    const channel = policy?.channels[0] ?? '';
    const request = await draftRequest({ clusters: config.policies, audit, signer, registry }, resolved, {
      requester,
      channel,
      breakGlass: 'cli',
    });
    if (!channel && !config.hasFallbackChannel)
      console.error('slack.channel is not set, so this will not be announced. Tell your team.');
    return request;
  } catch (error) {
    if (error instanceof UsageError) throw new UsageError(error.message, USAGE);
    if (error instanceof Denied) {
      const summary = `${requester.name} was refused dbabot break-glass: ${error.message}`;
      const entry = { key: `denied/${randomUUID()}`, at: new Date().toISOString(), kind: 'denied', actor: requester };
      await audit.append({ ...entry, ...error.subject, summary, data: { attempt: 'dbabot break-glass' } });
    }
    throw error;
  }
}

/** Until the run ends, or the person leaves it waiting. */
async function follow(ref: RunRef, setting: Setting): Promise<RunView> {
  let said = '';
  const say = (words: string): void => {
    if (words !== said) console.error(toPlainText(sections([text(words)])));
    said = words;
  };
  for (let answered: string | undefined; ; await sleep(LOOK_MS)) {
    const view = await setting.reader.view(ref).catch(() => undefined);
    if (view && isFinal(view.state)) return view;
    if (!view?.gate || view.gate.id === answered) {
      say(view ? describeProgress(view) : 'Waiting for Temporal and a worker…');
      continue;
    }
    answered = view.gate.id;
    console.error(`\n${toPlainText(renderRun(view), namesIn(view))}`);
    const verdict = await verdictOn(view, setting.flags);
    if (!verdict) return view;
    const refusal = await send(verdict, view, ref, setting);
    if (refusal) say(refusal);
  }
}

function describeProgress({ state, plan, steps, progress }: RunView): string {
  const step = plan?.steps[steps.findIndex(({ status }) => status === 'running')];
  return `${step?.title ?? state}${progress?.waiting ? `, waiting: ${progress.text}` : ''}…`;
}

async function verdictOn({ gate, plan, request }: RunView, { yes }: BreakGlassFlags): Promise<Verdict | undefined> {
  if (gate?.kind === 'approval') {
    console.error(`\n${toPlainText(sections([text(plan?.steps[gate.step ?? 0]?.gate?.confirm ?? '')]))}`);
    return yes || (await confirm(request.cluster)) ? 'approve' : 'reject';
  }
  // Agreeing beforehand to a plan is not agreeing to whatever follows its failure.
  const choices: Verdict[] = gate?.kind === 'pause' ? ['resume', 'cancel'] : ['retry', 'abandon'];
  const answer = yes ? '' : await answerTo(`Type ${choices.join(' or ')}`);
  const verdict = choices.find((choice) => choice === answer);
  if (!verdict) console.error('\nThe run is left waiting. To decide, give the same command again, without --yes.');
  return verdict;
}

async function send(
  verdict: Verdict,
  { gate, plan }: RunView,
  ref: RunRef,
  setting: Setting,
): Promise<string | undefined> {
  const { config, signer, control } = setting;
  const { request } = ref;
  const result = await control.decide(ref, {
    run: request.id,
    cluster: request.cluster,
    verdict,
    gate: verdict === 'cancel' ? '' : (gate?.id ?? ''),
    planHash: signer.digest(plan),
    by: personAtKeyboard(config),
    at: new Date().toISOString(),
    expiresAt: approvalExpiry(request, policiesOf(request, config.policies), Date.now()),
  });
  return result.accepted || result.doubtful ? undefined : result.reason;
}
