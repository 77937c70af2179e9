import {
  CancellationScope,
  type ChildWorkflowHandle,
  condition,
  ParentClosePolicy,
  patched,
  setHandler,
  startChild,
} from '@temporalio/workflow';
import type { RunRequest } from '../contract/request.js';
import { lockWorkflowId, releaseSignal } from '../contract/temporal.js';
import { awaitLockRelease, lockHolder } from './activities.js';

/** Holding a cluster's lock means being the parent of the one open workflow with that cluster's lock ID. */
export async function clusterLock(): Promise<void> {
  let released = false;
  setHandler(releaseSignal, () => {
    released = true;
  });
  await condition(() => released);
}

interface Claim {
  deadline: number;
  giveUp(): boolean;
  onWait(holder?: string): void;
  /** Ends the holder. The lock notes that its own holder can do this, so that one such run never stops another. */
  preempt?(): Promise<void>;
  /** Asks the holder to end. */
  overtake?(): Promise<unknown>;
}

export class ClusterLock {
  private held?: ChildWorkflowHandle<typeof clusterLock>;
  private ended = false;
  private preempts = false;

  constructor(private readonly request: RunRequest) {}

  /** Someone has ended the lock's workflow, so another run may have had the cluster since. */
  get isLost(): boolean {
    return this.ended && patched('notices-a-lost-lock');
  }

  get isHeld(): boolean {
    return this.held !== undefined && !this.ended;
  }

  /** Returns without the lock at the deadline, or once `giveUp` is true. */
  async acquire({ deadline, giveUp, onWait, preempt, overtake }: Claim): Promise<boolean> {
    this.preempts ||= preempt !== undefined;
    while (!this.held || this.isLost) {
      if (giveUp() || Date.now() >= deadline) return false;
      if (await this.tryToAcquire()) break;
      onWait(await lockHolder(this.request.cluster));
      // Awaiting nothing would still reorder this run's commands, and older histories would not replay.
      if (preempt) await preempt();
      if (overtake) await overtake();
      let released = false;
      const watch = new CancellationScope();
      watch
        .run(() => awaitLockRelease(this.request.cluster))
        .catch(() => undefined)
        .then(() => {
          released = true;
        });
      await condition(() => released || giveUp(), Math.max(1, deadline - Date.now()));
      watch.cancel();
    }
    return true;
  }

  async release(): Promise<void> {
    // If the signal fails, the lock's workflow is gone already.
    await this.held?.signal(releaseSignal).catch(() => undefined);
    this.held = undefined;
  }

  async tryToAcquire(): Promise<boolean> {
    const { preempts } = this;
    try {
      this.held = await startChild(clusterLock, {
        workflowId: lockWorkflowId(this.request.cluster),
        // This is what passes the lock on when its holder is terminated.
        parentClosePolicy: ParentClosePolicy.TERMINATE,
        memo: { holder: this.request.id, ...(preempts && { preempts }) },
        staticSummary: `Held by run ${this.request.id}`,
      });
      this.ended = false;
      const end = (): void => {
        this.ended = true;
      };
      this.held.result().then(end, end);
      return true;
    } catch (error) {
      if (error instanceof Error && error.name === 'WorkflowExecutionAlreadyStartedError') return false;
      throw error;
    }
  }
}
