import { once } from 'node:events';
import { mkdirSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { spawnHelper } from '../servers/supervised.js';

interface Stoppable {
  stop(): Promise<unknown>;
}

/** A scratch folder and the things that run in it. All of it goes when the lab stops, or when its owner dies. */
export class Lab {
  readonly folder: string = mkdtempSync(join(tmpdir(), 'dbabot-lab-'));
  private readonly janitor = spawnHelper('lab/janitor.js', this.folder);
  private readonly swept = once(this.janitor, 'exit');
  private readonly owned: Stoppable[] = [];

  subfolder(name: string): string {
    const path = join(this.folder, name);
    mkdirSync(path, { recursive: true });
    return path;
  }

  own<Thing extends Stoppable>(thing: Thing): Thing {
    this.owned.push(thing);
    return thing;
  }

  async stop(): Promise<void> {
    await Promise.allSettled(this.owned.splice(0).map((thing) => thing.stop()));
    this.janitor.stdin.end();
    await this.swept;
  }
}
