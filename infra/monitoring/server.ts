import { once } from 'node:events';
import { createServer } from 'node:http';
import { type Address, formatAddress } from '../../adapters/address.js';
import { messageOf } from '../../adapters/errors.js';
import type { RunMemo } from '../../workflows/contract/run.js';
import type { Look } from '../../workflows/contract/watch.js';
import type { Metrics } from './metrics.js';

export interface Watched {
  metrics: Metrics;
  phase: 'starting' | 'ready' | 'stopping';
  /** Each says whether something that this process depends on answers. */
  probes: Record<string, () => Promise<boolean>>;
  openRuns?(): Promise<RunMemo[]>;
  lastLooks?(): Promise<Look[]>;
}

interface Reply {
  status: number;
  body: string;
  type?: string;
}

const json = (status: number, value: object): Reply => ({ status, body: `${JSON.stringify(value)}\n` });

async function probe({ probes }: Watched): Promise<Record<string, boolean>> {
  const asked = Object.entries(probes).map(async ([name, ask]) => [name, await ask().catch(() => false)] as const);
  return Object.fromEntries(await Promise.all(asked));
}

const ROUTES: Record<string, (watched: Watched) => Promise<Reply>> = {
  // It depends on nothing else, so that an outage elsewhere never gets a worker restarted inside a cut-over.
  '/healthz': async ({ phase }) => json(200, { phase }),

  async '/readyz'(watched) {
    const dependencies = await probe(watched);
    const ready = watched.phase === 'ready' && Object.values(dependencies).every(Boolean);
    return json(ready ? 200 : 503, { ready, phase: watched.phase, dependencies });
  },

  async '/metrics'(watched) {
    const [dependencies, runs, looks] = await Promise.all([
      probe(watched),
      watched.openRuns?.().catch(() => undefined),
      watched.lastLooks?.(),
    ]);
    return {
      status: 200,
      body: await watched.metrics.render(dependencies, runs, looks),
      type: watched.metrics.contentType,
    };
  },
};

export async function startMonitoring(address: Address, watched: Watched): Promise<{ stop(): Promise<void> }> {
  const server = createServer(async (request, response) => {
    const [path = ''] = (request.url ?? '').split('?');
    const route = Object.hasOwn(ROUTES, path) ? ROUTES[path] : undefined;
    const reply = route
      ? await route(watched).catch((error: unknown) => json(500, { error: messageOf(error) }))
      : json(404, { routes: Object.keys(ROUTES) });
    response.writeHead(reply.status, { 'content-type': reply.type ?? 'application/json' }).end(reply.body);
  });
  await once(server.listen(address), 'listening').catch((error: unknown) => {
    throw new Error(
      `Cannot listen on ${formatAddress(address)}: ${messageOf(error)}. Each process on a host needs its own monitoring.port.`,
    );
  });
  watched.metrics.watchProcess();
  return {
    async stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
