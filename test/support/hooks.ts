import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';

/** Hooks that note each call, and then do whatever the test has put in for them. */
export class ScriptedHooks {
  constructor(lab, ...names) {
    this.folder = lab.subfolder('hooks');
    this.names = names;
    const program = join(this.folder, 'hook.sh');
    const script = `cd "$(dirname "$0")"; echo "$DBABOT_HOOK $DBABOT_MEMBER" >> calls; . "./$DBABOT_HOOK.sh"`;
    writeFileSync(program, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    this.config = Object.fromEntries(names.map((name) => [name, program]));
    this.reset();
  }

  get calls() {
    const file = join(this.folder, 'calls');
    return existsSync(file) ? readFileSync(file, 'utf8').trim().split('\n') : [];
  }

  script(name, text) {
    writeFileSync(join(this.folder, `${name}.sh`), text);
  }

  reset() {
    rmSync(join(this.folder, 'calls'), { force: true });
    for (const name of this.names) this.script(name, 'true');
  }
}

/** Plays the hosts' service manager for this member's turn, so that its server stays the lab's to clean up. */
export async function stopAndStart(hooks, server, meanwhile) {
  await expect.poll(() => hooks.calls).toContain(`stop ${server.name}`);
  server.process.signal('SIGTERM');
  await server.process.exited;
  await server.stop();
  await meanwhile?.();
  await expect.poll(() => hooks.calls).toContain(`start ${server.name}`);
  await server.launch();
}
