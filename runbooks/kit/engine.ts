import type { Findings } from './checks.js';
import type { Cluster } from './cluster.js';
import type { Recheck } from './plan.js';
import { defineProbe, type Probe } from './probe.js';

/** Connections that cannot write, to the members of one cluster. */
export interface ClusterReaders {
  readonly cluster: Cluster;
}

/** What the kit needs of a kind of database. */
export interface Engine<Connections extends ClusterReaders> {
  name: Connections['cluster']['engine'];
  read<Result>(cluster: Cluster, work: (readers: Connections) => Promise<Result>): Promise<Result>;
  /** What Retry and Resume check. `matters` picks among the servers that have been read, by name and identity. */
  retryCheck(readers: Connections, matters: (member: string, id: string) => boolean): Promise<Recheck>;
}

export const probeOn = <Connections extends ClusterReaders, Args>(
  engine: Pick<Engine<Connections>, 'name' | 'read'>,
  name: string,
  survey: (args: Args, readers: Connections) => Promise<Pick<Findings, 'checks'> & Partial<Findings>>,
): Probe<Args> =>
  defineProbe(`${engine.name}.${name}`, async (args: Args, cluster) => {
    const { checks, facts = {} } = await engine.read(cluster, (readers) => survey(args, readers));
    return { checks, facts };
  });
