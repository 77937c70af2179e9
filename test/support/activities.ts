/** Calls the worker's activities as Temporal's SDK advises for tests: each attempt in a context of its own. */

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ActivityNotFoundError } from '@temporalio/client';
import { ActivityCancellationDetails } from '@temporalio/common';
import { MockActivityEnvironment } from '@temporalio/testing';
import { keepForLater } from '../../infra/trail.js';
import { createActivities } from '../../workflows/activities/index.js';
import { LateRecords } from '../../workflows/activities/late-records.js';

const RETRY_MS = 200;
const throughJson = (value) => (value === undefined ? value : JSON.parse(JSON.stringify(value)));

export class Activities {
  /** The task tokens of the attempts that have not been replaced. */
  current = new Set();

  constructor(site, log) {
    const heartbeat = async (token) => {
      if (!this.current.has(String(token))) throw new ActivityNotFoundError('It was replaced');
    };
    const getHandle = (_, id) => ({
      describe: async () => ({ memo: site.runs.find(({ info }) => info.workflowExecution.runId === id).view }),
    });
    this.functions = createActivities({
      get config() {
        return site.loaded;
      },
      audit: site.audit,
      signer: site.signer,
      log,
      temporal: { withDeadline: (_, work) => work(), activity: { heartbeat }, workflow: { getHandle } },
      metrics: { stepEnded() {}, runFinished() {} },
      drain: { isOver: false, during: (_, work) => work() },
      lateRecords: new LateRecords((entry) => keepForLater(site.loaded, entry), site.audit, log),
    });
  }

  call(name, ...args) {
    return this.attempt(name, args).result;
  }

  attempt(name, args, info = {}) {
    const token = randomUUID();
    const environment = new MockActivityEnvironment({ ...info, taskToken: Buffer.from(token) });
    this.current.add(token);
    return {
      environment,
      result: environment.run(this.functions[name], ...throughJson(args)).then(throughJson),
      replace: () => {
        this.current.delete(token);
        environment.cancel('NOT_FOUND', new ActivityCancellationDetails({ notFound: true }));
      },
    };
  }
}

/** One step, undo or clean-up. It is attempted again after a lost connection, and after `replace`. */
export class StepCall {
  attempts = [];
  progress;
  /** What the next attempt waits for. */
  held;

  constructor(activities, input, info) {
    this.result = this.untilAnswered(activities, input, { ...info, scheduledTimestampMs: Date.now() });
  }

  async untilAnswered(activities, input, info) {
    for (; !this.terminated; await (this.held ?? sleep(RETRY_MS))) {
      if (this.cancelled) break;
      const attempt = activities.attempt('runStep', [input], { ...info, attempt: this.attempts.length + 1 });
      this.attempts.push(attempt);
      attempt.environment.on('heartbeat', (progress) => {
        if (attempt === this.attempts.at(-1)) this.progress = progress;
      });
      const replaced = new Promise((resolve) => (this.giveUp = resolve));
      const result = await Promise.race([attempt.result, replaced]).catch(({ nonRetryable, message }) =>
        nonRetryable ? { status: 'failed', outcome: { summary: message }, unrecorded: [] } : undefined,
      );
      if (result) return result;
    }
    return { status: 'interrupted', outcome: { summary: 'It was interrupted.' }, unrecorded: [] };
  }

  cancel() {
    this.cancelled = true;
    this.attempts.at(-1).environment.cancel();
  }

  /** Returns once the replaced attempt has stopped. */
  async replace(held) {
    const attempt = this.attempts.at(-1);
    this.held = held;
    attempt.replace();
    this.giveUp();
    await attempt.result.catch(() => {});
  }

  terminate() {
    this.terminated = true;
    return this.replace();
  }
}
