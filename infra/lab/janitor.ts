/** Removes the lab's folder once standard input closes, which it does however the lab's owner ends. */
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

const folder = process.argv[2] ?? '';

process.stdin.resume().on('close', async () => {
  // The servers may still be dying, and writing, at this moment.
  for (let round = 0; round < 50 && existsSync(folder); round++) {
    await rm(folder, { recursive: true, force: true }).catch(() => undefined);
    await sleep(200);
  }
});
