import { Client, Connection } from '@temporalio/client';
import { expect } from 'vitest';
import { loadConfig } from '../../infra/config/load.js';
import { startProduct } from '../../infra/lab/product.js';
import { LocalSlack } from '../../infra/lab/slack/local-slack.js';
import { inputsOf } from '../../infra/lab/slack/views.js';
import { USERS } from '../../infra/lab/slack/workspace.js';
import { TemporalServer } from '../../infra/servers/temporal-server.js';
import { openExistingAudit } from '../../infra/trail.js';
import { isFinal } from '../../workflows/contract/run.js';
import { saveHistories } from './histories.js';
import { Run, textOf, until } from './run.js';
import { Site, useSite } from './site.js';

/** A run as someone in the channel sees it. */
export class SlackRun extends Run {
  constructor(world, card) {
    super();
    this.world = world;
    this.card = card;
    this.id = card.metadata.event_payload.id;
  }

  get thread() {
    return this.world.slack.workspace.messages
      .filter(({ threadTs }) => threadTs === this.card.ts)
      .map(textOf)
      .join('\n');
  }

  get files() {
    return this.world.slack.workspace.messages.flatMap(
      ({ threadTs, file }) => (threadTs === this.card.ts && file) || [],
    );
  }

  press(action, user = USERS.approver) {
    return this.world.slack.press(user, this.card, action);
  }
}

/** The whole stack: real servers, Temporal, a bot and a worker as processes of their own, and the local Slack. */
export class World extends Site {
  async start(options = {}) {
    const { lab } = this;
    [this.temporal, this.slack] = await Promise.all([
      TemporalServer.start(lab.subfolder('temporal')).then((server) => lab.own(server)),
      LocalSlack.start().then((slack) => lab.own(slack)),
      this.startServers(options),
    ]);
    // Tests make more runs a minute than Slack would draw. One test turns the limits back on.
    this.slack.rateLimits = undefined;
    await options.setUp?.(this);
    await this.writeConfig();
    await Promise.all([this.startBot(), this.startWorker()]);
    this.audit = await openExistingAudit(loadConfig(this.configFile, []));
    this.client = new Client({ connection: await Connection.connect({ address: this.temporal.address }) });
    return this;
  }

  get config() {
    const slack = { ...this.slack.config, ...this.overrides.slack };
    return { temporal: { address: this.temporal.address }, ...super.config, slack };
  }

  async startBot() {
    this.bot = await startProduct(this.lab, 'bot', this.configFile);
  }

  async startWorker() {
    this.worker = await startProduct(this.lab, 'worker', this.configFile);
  }

  /** Lasts until the end of the test, or with `keepsConfig` until the next one changes it. */
  async reconfigure(overrides) {
    this.overrides = overrides;
    await Promise.all([this.writeConfig(), this.bot.stop(), this.worker.stop()]);
    await Promise.all([this.startBot(), this.startWorker()]);
  }

  get cards() {
    return this.slack.workspace.messages.filter(({ metadata }) => metadata?.event_type === 'dbabot_run');
  }

  request(command, { user = USERS.operator, channel } = {}) {
    return this.cardAfter(() => this.slack.command(user, `/dba ${command}`, channel));
  }

  async cardAfter(act) {
    const earlier = this.cards.length;
    const { replies = [] } = (await act()) ?? {};
    await until(
      () => `a card. The replies were: ${replies.map(textOf)}`,
      () => this.cards.length > earlier,
    );
    return new SlackRun(this, this.cards[earlier]);
  }

  /** What the user's form says now. */
  formText(user = USERS.operator) {
    const modal = this.slack.views.modalOf(user);
    if (!modal) return '';
    const labels = inputsOf(modal.view).map(({ label, optional }) => `${label.text}${optional ? '?' : ''}`);
    return [labels.join(' '), textOf(modal.view), ...Object.values(modal.errors)].join('\n');
  }

  async home(user) {
    await this.slack.views.openHome(user);
    const shown = () => textOf(this.slack.views.homeOf(user) ?? { blocks: [] });
    await until(
      () => `the App Home. It says: ${shown()}`,
      () => shown() && !shown().includes('Checking…'),
    );
    return shown();
  }

  async replyTo(exchange) {
    const { replies } = await exchange;
    await until(
      () => 'a reply',
      () => replies.length > 0,
    );
    expect(replies.every(({ visibleTo }) => visibleTo)).toBe(true);
    return replies.map(textOf).join('\n');
  }

  ask(command, { user = USERS.operator, channel } = {}) {
    return this.replyTo(this.slack.command(user, `/dba ${command}`, channel));
  }

  async workflows(query) {
    const found = [];
    for await (const info of this.client.workflow.list({ query })) found.push(info);
    return found;
  }

  async handleOf(run) {
    const [{ data }] = await run.records('requested');
    const { cluster, runbook, fingerprint } = data.request;
    return this.client.workflow.getHandle(`run/${cluster}/${runbook}/${fingerprint}`, data.execution);
  }

  async tidy({ keepsConfig }) {
    this.slack.fault = () => undefined;
    this.slack.rateLimits = undefined;
    this.temporal.process.signal('SIGCONT');
    this.worker.signal?.('SIGCONT');
    await this.stopTraffic();
    if (Object.keys(this.overrides).length > 0 && !keepsConfig) {
      this.slack.requestUrl = undefined;
      await this.reconfigure({});
    }
    if (!this.temporal.process.isRunning) await this.temporal.launch();
    if (!this.bot.isRunning) await this.startBot();
    if (!this.worker.isRunning) await this.startWorker();
    const open = this.cards.map((card) => new SlackRun(this, card)).filter(({ state }) => !isFinal(state));
    // The latest first, or one that is queued would start.
    for (const run of open.toReversed()) await (await this.handleOf(run)).terminate().catch(() => {});
    await until(
      () => 'terminated runs to show it',
      () => open.every(({ state }) => isFinal(state)),
    );
  }

  async stop() {
    if (process.env.DBABOT_SAVE_HISTORIES) await saveHistories(this, process.env.DBABOT_SAVE_HISTORIES);
    await this.client?.connection.close();
    await this.audit?.close();
    await this.lab.stop();
  }
}

export const useWorld = (options = {}) => useSite(new World(), options);
