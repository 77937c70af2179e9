import type { MongoCluster } from '../../adapters/mongodb/cluster.js';
import { type MongoChanger, MongoConnections, type Oversight } from '../../adapters/mongodb/connection.js';
import type { Outcome } from '../../workflows/contract.js';
import {
  type Action,
  type ActionContext,
  defineAction,
  type Findings,
  ofEngine,
  type Probe,
  requireNamed,
} from '../runbook.js';
import { asDataAccount } from './data-account.js';

export interface MongoContext extends ActionContext {
  cluster: MongoCluster;
  connections: MongoConnections<MongoChanger>;
}

export function mongoAction<Args>(
  name: string,
  run: (args: Args, context: MongoContext) => Promise<Outcome>,
  { account }: { account?: 'data' } = {},
): Action<Args> {
  return defineAction(`mongodb.${name}`, (args: Args, context) => {
    const cluster = ofEngine('mongodb', context.cluster);
    const oversight: Oversight = {
      log: context.log,
      // MongoDB has no lock to shut out a replaced attempt with, so each change is confirmed just before it is sent.
      async permit(member) {
        requireNamed(context, [member]);
        await context.confirmCurrent();
        context.signal.throwIfAborted();
      },
    };
    return MongoConnections.change(account ? asDataAccount(cluster) : cluster, oversight, (connections) =>
      run(args, { ...context, cluster, connections }),
    );
  });
}

export function mongoProbe<Args>(
  name: string,
  run: (args: Args, readers: MongoConnections) => Promise<Findings>,
): Probe<Args> {
  return {
    name: `mongodb.${name}`,
    run: (args, cluster) => MongoConnections.read(ofEngine('mongodb', cluster), (readers) => run(args, readers)),
  };
}
