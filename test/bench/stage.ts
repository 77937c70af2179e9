import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { AuditStore } from '../../adapters/audit/store.js';
import { toPlainText } from '../../bot/render/plain-text.js';
import { startProduct } from '../../infra/lab/product.js';
import { buttonsOf, LocalSlack } from '../../infra/lab/slack/local-slack.js';
import { ROLES, USERS } from '../../infra/lab/slack/workspace.js';
import { TemporalServer } from '../../infra/servers/temporal-server.js';
import { isFinal } from '../../workflows/contract/run.js';

/** Nobody approves while the card's thread is still being posted. */
export const READING_MS = 1500;

const gateOf = (card) => buttonsOf(card.blocks)[0]?.value;

/**
 * `dbabot start` as users run it, or with `apart` a bot, a worker and Temporal, driven through the local Slack. Times
 * are taken when Slack gets the card.
 */
export async function startStage(lab, clusters, { apart = false, settings = {}, cli } = {}) {
  const slack = lab.own(await LocalSlack.start());
  slack.rateLimits = undefined;
  const configFile = join(lab.folder, 'dbabot.yaml');
  const temporal = apart ? { address: lab.own(await TemporalServer.start(lab.subfolder('temporal'))).address } : {};
  const config = { slack: slack.config, roles: ROLES, temporal, clusters, ...settings };
  await writeFile(configFile, stringify(config, { aliasDuplicateObjects: false }));
  const start = (command) => startProduct(lab, command, configFile, undefined, cli);
  const [bot, worker] = await Promise.all((apart ? ['bot', 'worker'] : ['start']).map(start));

  async function cardThatIs(state, passedGate) {
    for (;;) {
      const [card] = await once(slack.workspace, 'change', { signal: AbortSignal.timeout(600_000) });
      const now = card.metadata?.event_payload.state;
      if (now === state && (passedGate === undefined || gateOf(card) !== passedGate)) return card;
      if (isFinal(now) || now === 'needs-attention') throw new Error(toPlainText(card.blocks));
    }
  }

  async function timed(state, act, passedGate) {
    const began = performance.now();
    const [card] = await Promise.all([cardThatIs(state, passedGate), act()]);
    const ms = performance.now() - began;
    if (state === 'awaiting-approval') await sleep(READING_MS);
    return { card, ms };
  }

  /** From each step's intent to its outcome, by the audit trail. The rest is Temporal, the gates and the card. */
  async function timeInSteps(card) {
    const audit = await AuditStore.open(join(lab.folder, 'data', 'audit.db'));
    const records = await audit.find({ run: card.metadata.event_payload.id, kinds: ['intent', 'outcome'] });
    await audit.close();
    return records.reduce((sum, { kind, at }) => sum + Date.parse(at) * (kind === 'outcome' ? 1 : -1), 0);
  }

  const request = (command) => timed('awaiting-approval', () => slack.command(USERS.operator, `/dba ${command}`));
  const approve = (card, until = 'succeeded') =>
    timed(until, () => slack.press(USERS.approver, card, 'approve'), gateOf(card));

  /** From each Approve to the next card, so without the waits for approval. */
  async function run(command, gates = 1) {
    let [{ card }, total] = [await request(command), 0];
    for (let left = gates; left > 0; left--) {
      const next = await approve(card, left > 1 ? 'awaiting-approval' : 'succeeded');
      [card, total] = [next.card, total + next.ms];
    }
    return total;
  }

  return {
    slack,
    bot,
    worker,
    start,
    timeInSteps,
    request,
    approve,
    run,
  };
}
