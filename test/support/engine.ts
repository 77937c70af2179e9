/** Real Temporal, the local Slack, and a bot and a worker in this process, where they know the toy runbook. */

import { randomUUID } from 'node:crypto';
import { pino } from 'pino';
import { beforeEach, onTestFinished, vi } from 'vitest';
import { parseDuration } from '../../adapters/units.js';
import { loadConfig } from '../../infra/config/load.js';
import { routeTemporalLogs } from '../../infra/log.js';
import { runRoles } from '../../infra/serve.js';
import { freePort } from '../../infra/servers/supervised.js';
import { until } from './run.js';
import { useSite } from './site.js';
import { toy } from './toy.js';
import { World } from './world.js';

const lines = [];
const log = pino({ level: 'info' }, { write: (line) => lines.push(line) });
routeTemporalLogs(log);

async function startRole(role, configFile) {
  const config = loadConfig(configFile, ['signing', 'temporal', 'slack', 'databases']);
  const name = randomUUID();
  let askToStop;
  const stopped = new Promise((resolve) => (askToStop = resolve));
  const running = runRoles(config, log.child({ name }), [role], { localTemporal: false, untilStopped: () => stopped });
  const isReady = () => lines.some((line) => line.includes(name) && line.includes('dbabot is ready'));
  await Promise.race([running, until(() => `the ${role}`, isReady)]);
  return {
    isRunning: true,
    stop() {
      this.isRunning = false;
      askToStop();
      return running;
    },
  };
}

class Engine extends World {
  /** Over HTTP, since Socket Mode takes a jump of the clock for a dead connection. */
  get config() {
    const { config } = this.slack;
    const slack = { ...config, mode: 'http', port: this.port, appToken: undefined, ...this.overrides.slack };
    return { ...super.config, slack };
  }

  async start(options) {
    this.port = await freePort();
    return super.start(options);
  }

  async startBot() {
    this.slack.requestUrl = `http://127.0.0.1:${this.port}/slack/events`;
    this.bot = await startRole('bot', this.configFile);
  }

  async startWorker() {
    this.worker = await startRole('worker', this.configFile);
  }

  /** Moves the clock of the bot and the worker, though not Temporal's or Slack's, until the end of the test. */
  skip(duration) {
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + parseDuration(duration), shouldAdvanceTime: true });
    onTestFinished(() => vi.useRealTimers());
  }

  async stop() {
    await Promise.all([this.bot?.stop(), this.worker?.stop()]);
    await super.stop();
  }
}

/** Clusters with these policies, whose members are at a port on which nothing listens. */
export const toyClusters = (policies = { orders: {} }, settings = {}) => ({
  mysql: false,
  async setUp(site) {
    const port = await freePort();
    for (const [index, [name, policy]] of Object.entries(policies).entries()) {
      const members = Object.fromEntries([1, 2, 3].map((n) => [`db${n}`, `127.0.${index}.${n}:${port}`]));
      site.clusters[name] = { engine: 'mysql', members, user: 'nobody', password: 'nothing', ...policy };
    }
    site.settings = settings;
  },
});

export function useEngine(policies, settings) {
  beforeEach(() => toy.reset());
  return useSite(new Engine(), toyClusters(policies, settings));
}
