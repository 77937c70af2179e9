/** Planners and actions on real servers, called in this process. There is no Temporal, bot or Slack. */

import { rm } from 'node:fs/promises';
import { pino } from 'pino';
import { handleCommand } from '../../bot/commands/index.js';
import { parseCommand } from '../../bot/grammar.js';
import { renderUsageError } from '../../bot/render/help.js';
import { loadConfig } from '../../infra/config/load.js';
import { loadSigner } from '../../infra/data-dir.js';
import { CHANNELS, USERS } from '../../infra/lab/slack/workspace.js';
import { openAudit } from '../../infra/trail.js';
import { resolvePreview, resolveProcedure, UsageError } from '../../runbooks/resolve.js';
import { draftRequest } from '../../workflows/client/requests.js';
import { RunReader } from '../../workflows/client/run-reader.js';
import { Activities } from './activities.js';
import { PlayedRun } from './played-run.js';
import { textOf, until } from './run.js';
import { Site, useSite } from './site.js';

const asPerson = ({ id, name }) => ({ id, name });

export class Direct extends Site {
  runs = [];
  /** What the worker has logged. */
  log = '';

  async start(options = {}) {
    await this.startServers(options);
    await options.setUp?.(this);
    await this.reconfigure({});
    this.signer = loadSigner(this.loaded);
    return this;
  }

  /** Each test has a trail of its own, since that says who is in the set. */
  async reset() {
    await Promise.all([this.resetServers(), this.audit?.close()]);
    await rm(this.loaded.dataDir, { recursive: true, force: true });
    this.audit = await openAudit(this.loaded);
    const log = pino({ level: 'debug' }, { write: (line) => (this.log += line) });
    this.activities = new Activities(this, log);
  }

  /** Lasts until the end of the test. Open runs go on with it, as they do on a worker that was restarted. */
  async reconfigure(overrides) {
    this.overrides = overrides;
    await this.writeConfig();
    this.loaded = loadConfig(this.configFile, ['databases', 'signing']);
  }

  /** Resolves once the run is planned. */
  async request(command) {
    const { words, params } = parseCommand(command);
    const { audit, signer, loaded } = this;
    const resolved = resolveProcedure(loaded.registry().pick(words[0]), words.slice(1), params, loaded.policies);
    const asker = { requester: asPerson(USERS.operator), channel: CHANNELS.dba.id };
    const run = new PlayedRun(
      this,
      await draftRequest({ audit, signer, clusters: loaded.policies, registry: loaded.registry() }, resolved, asker),
    );
    this.runs.push(run);
    await until(
      () => 'a plan',
      () => run.state !== 'planning',
    );
    return run;
  }

  inquire(inquiry) {
    return this.activities.call('answer', this.signer.sign('inquiry', inquiry));
  }

  /** What a command that only looks, or is mistyped, is answered with. */
  async blocksFor(command) {
    const { audit, signer, loaded } = this;
    const access = { require: async () => {}, zoneOf: async () => 'UTC' };
    const bot = {
      audit,
      signer,
      access,
      slack: { command: loaded.slashCommand },
      clusters: loaded.policies,
      registry: loaded.registry(),
      control: this,
      reader: new RunReader(audit),
    };
    return handleCommand({ bot, person: USERS.operator }, command).catch((error) => {
      if (error instanceof UsageError) return renderUsageError(error, '/dba');
      throw error;
    });
  }

  async ask(command) {
    return textOf({ blocks: await this.blocksFor(command) });
  }

  /** The items of a lookup, as `--json` gives them. */
  async lookUp(command) {
    const { words, params } = parseCommand(command);
    const lookup = this.loaded.registry().lookups.find(({ name }) => name === words[0]);
    const procedure = resolvePreview(lookup, words.slice(1), params, this.loaded.policies);
    return (await this.inquire({ kind: 'lookup', ...procedure })).items.map(({ data }) => data);
  }

  async tidy() {
    const stopping = Promise.all(this.runs.splice(0).map((run) => run.terminate()));
    await this.stopTraffic();
    await stopping;
    if (Object.keys(this.overrides).length > 0) await this.reconfigure({});
  }

  async stop() {
    await this.audit?.close();
    await this.lab.stop();
  }
}

export const useDirect = (options = {}) => useSite(new Direct(), options);
