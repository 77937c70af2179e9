import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';

/**
 * Each fault is given a statement that the proxy holds back. It may return what to do once the run has ended.
 * A killed worker's connections stay open on the server, as they do when its host loses power.
 */
export const CRASHES = {
  async 'worker killed'(world, statement) {
    statement.swallow();
    await world.worker.kill();
    await world.startWorker();
  },

  async 'worker frozen'(world, statement) {
    const frozen = world.worker;
    frozen.signal('SIGSTOP');
    statement.send();
    await world.startWorker();
    // A worker ends only once it is through with every task that it was given, so nothing of it can come later.
    return async () => {
      frozen.signal('SIGCONT');
      frozen.signal('SIGTERM');
      const [exitCode] = await frozen.exited;
      expect(exitCode, `how the woken worker ended. Its log ends:\n${frozen.output.slice(-4000)}`).toBe(0);
    };
  },

  async 'bot killed'(world, statement) {
    await world.bot.kill();
    statement.send();
    await world.startBot();
  },

  async 'Temporal killed'(world, statement) {
    await world.temporal.process.kill();
    statement.send();
    await world.temporal.launch();
  },

  async 'cut before'(_, statement) {
    statement.cut();
  },

  async 'cut after'(_, statement) {
    await statement.swallow();
    statement.cut();
  },
};

/** Longer than dbabot waits for any one statement. */
const HANG_MS = 12_000;

/** Returns what wakes it. Of a ProxySQL only the admin's connection hangs, and its statement arrives late. */
function hang(world, name, statement) {
  if (name.startsWith('proxy')) return () => statement.send();
  const { process: server } = world.servers.member(name);
  server.signal('SIGSTOP');
  statement.send();
  return () => server.signal('SIGCONT');
}

async function steer(world, verb, statement, run) {
  await world.ask(`${verb} ${(await run()).id}`);
  statement.send();
}

/** These strike once in each step. `run` gives the run, once it has a card. */
export const INTERRUPTIONS = {
  // Whoever sees the run through presses Resume.
  'Pause and Resume': (world, statement, { run }) => steer(world, 'pause', statement, run),

  Cancel: (world, statement, { run }) => steer(world, 'cancel', statement, run),

  async 'member hangs'(world, statement, { point }) {
    const name = point.member === 'hooks' ? point.statement.split(' ').at(-1) : point.member;
    const wake = hang(world, name, statement);
    const waking = new AbortController();
    const woken = sleep(HANG_MS, undefined, waking)
      .catch(() => {})
      .then(wake);
    return () => {
      waking.abort();
      return woken;
    };
  },
};

export const FAULTS = { ...CRASHES, ...INTERRUPTIONS };
