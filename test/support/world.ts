import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Client, Connection } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { afterAll, afterEach, beforeAll, beforeEach, expect } from 'vitest';
import { stringify } from 'yaml';
import { $ } from 'zx/core';
import { toPlainText } from '../../bot/render/plain-text.js';
import { loadConfig } from '../../infra/config/load.js';
import { Lab } from '../../infra/lab/lab.js';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { startProduct } from '../../infra/lab/product.js';
import { LocalSlack } from '../../infra/lab/slack/local-slack.js';
import { inputsOf } from '../../infra/lab/slack/views.js';
import { CHANNELS, displayName, ROLES, USERS } from '../../infra/lab/slack/workspace.js';
import { TemporalServer } from '../../infra/lab/temporal-server.js';
import { Writer } from '../../infra/lab/writer.js';
import { CLI } from '../../infra/paths.js';
import { openExistingAudit } from '../../infra/trail.js';
import { pollUntil } from '../../runbooks/wait.js';
import { isFinal } from '../../workflows/contract.js';
import { resetSet } from './mysql.js';
import { behindProxies } from './sql-proxy.js';

export { CHANNELS, USERS };

export const textOf = (message) => toPlainText(message.blocks, displayName);

export const cli = (...args) => $({ nothrow: true, quiet: true })`${process.execPath} ${CLI} ${args}`;

/** Leaves out what names the machine that a history was made on. */
function anonymous(key, value) {
  if (/^(stackTrace|identity|retryLastWorkerIdentity|lastWorkerIdentity)$/.test(key)) return undefined;
  return key === 'name' && typeof value === 'string' ? value.replace(/^\d+@.*-/, 'worker-') : value;
}

async function until(what, holds) {
  if (!(await pollUntil(async () => Boolean(holds()), 60_000))) throw new Error(`Waited in vain for ${what()}`);
}

/** A run as someone in the channel sees it. */
export class Run {
  constructor(world, card) {
    this.world = world;
    this.card = card;
    this.id = card.metadata.event_payload.id;
  }

  get state() {
    return this.card.metadata.event_payload.state;
  }

  get text() {
    return textOf(this.card);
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

  /** Fails at once, with the card's text, if the run ends in another state. */
  async reaches(state) {
    await until(
      () => `${state}. The card says:\n${this.text}`,
      () => this.state === state || isFinal(this.state),
    );
    expect(this.state, this.text).toBe(state);
    return this;
  }

  async shows(pattern) {
    await until(
      () => `${pattern}. The card says:\n${this.text}`,
      () => pattern.test(this.text) || isFinal(this.state),
    );
    expect(this.text).toMatch(pattern);
  }

  press(action, user = USERS.approver) {
    return this.world.slack.press(user, this.card, action);
  }

  async approve() {
    await this.reaches('awaiting-approval');
    await this.press('approve');
    return this;
  }

  /** Waits for the later gate whose title begins so, and approves it. */
  async approveAt(title) {
    await this.shows(new RegExp(`Next: ${title}`));
    return this.approve();
  }

  records(...kinds) {
    return this.world.audit.find({ run: this.id, kinds: kinds.length > 0 ? kinds : undefined });
  }

  async statements() {
    return (await this.records('outcome')).flatMap(({ data }) =>
      data.statements.map(({ member, sql }) => `${member}: ${sql}`),
    );
  }

  async figure(label) {
    const [{ data }] = await this.records('finished');
    return [...data.steps, ...data.cleanUps]
      .flatMap(({ outcome }) => outcome?.figures ?? [])
      .find((figure) => figure.label === label);
  }
}

/** Real servers, a real bot and worker as processes of their own, and the local Slack. */
export class World {
  lab = new Lab();
  proxies = {};
  writers = [];
  clusters = {};
  /** Keys of the config that hold for every test. */
  settings = {};
  overrides = {};

  async start({ mysql = {}, proxied = false, setUp } = {}) {
    const { lab } = this;
    [this.set, this.temporal, this.slack] = await Promise.all([
      mysql && MysqlSet.start(lab, { tls: !proxied, ...mysql }),
      TemporalServer.start(lab.subfolder('temporal')).then((server) => lab.own(server)),
      LocalSlack.start().then((slack) => lab.own(slack)),
    ]);
    // Tests make more runs a minute than Slack would draw. One test turns the limits back on.
    this.slack.rateLimits = undefined;
    if (this.set) this.clusters.orders = proxied ? await behindProxies(lab, this.set, this.proxies) : this.set.config;
    await setUp?.(this);
    this.configFile = join(lab.folder, 'dbabot.yaml');
    await this.writeConfig();
    await Promise.all([this.startBot(), this.startWorker()]);
    this.audit = await openExistingAudit(loadConfig(this.configFile, []));
    this.client = new Client({ connection: await Connection.connect({ address: this.temporal.address }) });
    return this;
  }

  get config() {
    const { slack, ...rest } = this.overrides;
    const base = {
      temporal: { address: this.temporal.address },
      roles: ROLES,
      clusters: this.clusters,
      logLevel: 'debug',
      ...this.settings,
    };
    return { ...base, slack: { ...this.slack.config, ...slack }, ...rest };
  }

  writeConfig() {
    return writeFile(this.configFile, stringify(this.config));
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

  db(name) {
    return this.set.member(name);
  }

  async writer(login = this.set.accounts.app, set = this.set) {
    const writer = await Writer.start(set.members, login, 5);
    this.writers.push(writer);
    await until(
      () => 'a first write',
      () => writer.acknowledged.length > 0,
    );
    return writer;
  }

  get cards() {
    return this.slack.workspace.messages.filter(({ metadata }) => metadata);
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
    return new Run(this, this.cards[earlier]);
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

  async approved(command) {
    return (await this.request(command)).approve();
  }

  /** Approves a switchover to db2 under writes, and stops it at the given statement. */
  async switchoverStoppedAt(member, pattern, { params = 'max-pause=60s', after } = {}) {
    const writer = await this.writer();
    const run = await (await this.request(`switchover orders to=db2 ${params}`)).reaches('awaiting-approval');
    const caught = this.proxies[member].catch(pattern, { after });
    await run.approve();
    return { writer, run, statement: await caught };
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

  cli(...args) {
    return cli(...args, '--config', this.configFile);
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
    this.worker.signal('SIGCONT');
    for (const proxy of Object.values(this.proxies)) proxy.reset();
    await Promise.all(this.writers.splice(0).map((writer) => writer.stop()));
    if (Object.keys(this.overrides).length > 0 && !keepsConfig) {
      this.slack.requestUrl = undefined;
      await this.reconfigure({});
    }
    if (!this.temporal.process.isRunning) await this.temporal.launch();
    if (!this.bot.isRunning) await this.startBot();
    if (!this.worker.isRunning) await this.startWorker();
    for (const run of this.cards.map((card) => new Run(this, card)).filter(({ state }) => !isFinal(state))) {
      await (await this.handleOf(run)).terminate().catch(() => {});
      await until(
        () => 'a terminated run to show it',
        () => isFinal(run.state),
      );
    }
  }

  /** See "Tests" in docs/development.md. */
  async saveHistories(folder) {
    for (const { workflowId, runId, type } of await this.workflows()) {
      const history = await this.client.workflow.getHandle(workflowId, runId).fetchHistory();
      const ending = history.events.at(-1).workflowExecutionCompletedEventAttributes?.result?.payloads?.[0]?.data;
      const name = [
        type,
        ...(type === 'run' ? [workflowId.split('/')[2], ending && JSON.parse(ending)] : []),
        history.events.length,
      ]
        .filter(Boolean)
        .join('-');
      await writeFile(
        join(folder, `${name}.json.gz`),
        gzipSync(JSON.stringify({ workflowId, history: JSON.parse(historyToJSON(history), anonymous) })),
      );
    }
  }

  async stop() {
    if (process.env.DBABOT_SAVE_HISTORIES) await this.saveHistories(process.env.DBABOT_SAVE_HISTORIES);
    await this.client?.connection.close();
    await this.audit?.close();
    await this.lab.stop();
  }
}

/** One world for a file's tests, each of which finds a fresh set. */
export function useWorld(options = {}) {
  const world = new World();
  beforeAll(() => world.start(options));
  beforeEach(() => world.set && resetSet(world.set));
  afterEach(async () => {
    await world.tidy(options);
    expect(world.slack.malformed.splice(0)).toEqual([]);
    expect(await world.audit.verify()).toMatchObject({ intact: true });
  }, 120_000);
  afterAll(() => world.stop());
  return world;
}

/** Waits until the application writes to this member, stops it, and checks that nothing it was promised is lost. */
export async function expectNoLoss(writer, member) {
  const seen = writer.acknowledged.length;
  await expect.poll(() => writer.acknowledged.slice(seen).at(-1)?.member).toBe(member.name);
  await writer.stop();
  expect(await writer.missingOn(member)).toEqual([]);
}
