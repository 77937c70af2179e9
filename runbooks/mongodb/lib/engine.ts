import type { MongoCluster } from '../../../adapters/mongodb/cluster.js';
import { type MongoChanger, MongoConnections, type Oversight } from '../../../adapters/mongodb/connection.js';
import { type Action, type ActionContext, defineAction, requireNamed } from '../../kit/action.js';
import { ofEngine } from '../../kit/cluster.js';
import type { Survey } from '../../kit/define.js';
import { type Engine, probeOn } from '../../kit/engine.js';
import type { Outcome } from '../../kit/plan.js';
import { defineProbe, type Probe } from '../../kit/probe.js';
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

export const dataAction = <Args>(
  name: string,
  run: (args: Args, context: MongoContext) => Promise<Outcome>,
): Action<Args> => mongoAction(name, run, { account: 'data' });

/** Each step looks at the servers for itself, and Retry must work whatever state they are in by then. */
export const noChecks = defineProbe('mongodb.no-checks', async (_: object) => ({ checks: [], facts: {} }));

export const mongodb: Engine<MongoConnections> = {
  name: 'mongodb',
  read: (cluster, work) => MongoConnections.read(ofEngine('mongodb', cluster), work),
  retryCheck: async () => noChecks.expects({}, {}),
};

export const mongoProbe = <Args>(
  name: string,
  survey: (args: Args, readers: MongoConnections) => Promise<Survey<unknown>>,
): Probe<Args> => probeOn(mongodb, name, survey);
