import { join } from 'node:path';
import { locate, TEMPORAL } from './install.js';
import { freePort, LOOPBACK, Supervised } from './supervised.js';
import { connectLazily } from './temporal-connection.js';

/** Temporal's single-process server, with its state in one SQLite file. For `dbabot start` and the lab. */
export class TemporalServer {
  process!: Supervised;

  private constructor(
    private readonly folder: string,
    private readonly namespace: string,
    private readonly options: { eager?: boolean; metricsPort?: number },
    readonly port: number,
  ) {}

  /** With `eager`, an activity goes straight to the worker that scheduled it, which saves a round trip. */
  static async start(
    folder: string,
    namespace = 'default',
    options: TemporalServer['options'] = {},
  ): Promise<TemporalServer> {
    const server = new TemporalServer(folder, namespace, options, await freePort());
    await server.launch();
    return server;
  }

  get address(): string {
    return `${LOOPBACK}:${this.port}`;
  }

  get exited(): Promise<unknown> {
    return this.process.exited;
  }

  async launch(): Promise<void> {
    const { eager = false, metricsPort } = this.options;
    const args = [
      ...['server', 'start-dev', '--headless', '--ip', LOOPBACK, '--port', String(this.port)],
      ...['--namespace', this.namespace, '--log-level', 'error'],
      ...['--db-filename', join(this.folder, 'temporal.db'), '--sqlite-pragma', 'journal_mode=WAL'],
      ...['--dynamic-config-value', 'frontend.enableServerVersionCheck=false'],
      // On its defaults the server adds about 60 ms to every activity.
      ...['--dynamic-config-value', 'history.transferProcessorMaxPollRPS=1000'],
      ...['--dynamic-config-value', `system.enableActivityEagerExecution=${eager}`],
      ...(metricsPort ? ['--metrics-port', String(metricsPort)] : []),
    ];
    this.process = new Supervised({ command: await locate(TEMPORAL), args, log: join(this.folder, 'temporal.log') });
    await this.process.awaitReady('Temporal', () => this.isServing());
  }

  /** Its state is committed as it goes, and a graceful stop would wait for every open poll. */
  stop(): Promise<void> {
    return this.process.stop();
  }

  private async isServing(): Promise<boolean> {
    const connection = connectLazily({ address: this.address, interceptors: [] });
    try {
      const ask = (): Promise<unknown> => connection.workflowService.describeNamespace({ namespace: this.namespace });
      await connection.withDeadline(Date.now() + 1000, ask);
      return true;
    } catch {
      return false;
    } finally {
      await connection.close();
    }
  }
}
