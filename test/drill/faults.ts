import { expect } from 'vitest';

/**
 * Each fault is given a statement that the proxy holds back. It may return what to do once the run has ended.
 * A killed worker's connections stay open on the server, as they do when its host loses power.
 */
export const FAULTS = {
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
