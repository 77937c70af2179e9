import { randomUUID } from 'node:crypto';
import { createReadStream, existsSync, type Stats } from 'node:fs';
import { link, lstat, mkdir, open, readdir, realpath, rename, rm, rmdir, stat, statfs } from 'node:fs/promises';
import { basename, dirname, join, relative, sep } from 'node:path';
import { BLOCK_BYTES, type Bytes, bytesOf } from '../streams.js';
import { OutsideStore, requireInside, type Store, type StoredObject } from './store.js';

const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

function ifMissing(error: unknown): undefined {
  if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
  throw error;
}

/** Of the disk that holds the folder, or that would. */
export async function freeBytesAt(folder: string): Promise<number> {
  if (!existsSync(folder)) return freeBytesAt(dirname(folder));
  const { bavail, bsize } = await statfs(folder);
  return bavail * bsize;
}

async function flush(path: string): Promise<void> {
  const handle = await open(path);
  // Some network file systems cannot flush a folder.
  await handle.sync().catch(() => undefined);
  await handle.close();
}

const objectOf = (key: string, info?: Stats): StoredObject | undefined =>
  info?.isFile()
    ? { key, bytes: info.size, modifiedAt: info.mtime.toISOString(), version: `${info.size}-${info.mtimeMs}` }
    : undefined;

export class FolderStore implements Store {
  constructor(private readonly root: string) {}

  async list(folder: string): Promise<StoredObject[]> {
    const names = await readdir(this.pathOf(folder), { recursive: true }).catch(ifMissing);
    // A backup has a file for each table, so the links on the way are followed once for each folder.
    const parents = new Map<string, Promise<string>>();
    const describe = async (key: string): Promise<StoredObject | undefined> => {
      const parent = parents.get(dirname(key)) ?? this.follow(dirname(key));
      parents.set(dirname(key), parent);
      const info = await parent.then((path) => lstat(join(path, basename(key)))).catch(ifMissing);
      return info?.isSymbolicLink() ? this.stat(key) : objectOf(key, info);
    };
    const found = await Promise.all((names ?? []).map((name) => describe(`${folder}/${name}`)));
    return found.filter((each) => each !== undefined);
  }

  async stat(key: string): Promise<StoredObject | undefined> {
    const info = await this.follow(key)
      .then((path) => stat(path))
      .catch(ifMissing);
    return objectOf(key, info);
  }

  async *read(key: string): Bytes {
    yield* createReadStream(await this.follow(key), { highWaterMark: BLOCK_BYTES });
  }

  async write(key: string, source: Bytes): Promise<void> {
    const path = this.pathOf(key);
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    const file = await open(path, 'w', 0o600);
    try {
      for await (const block of source) await file.appendFile(block);
      await file.sync();
    } finally {
      await file.close();
    }
  }

  async create(key: string, text: string): Promise<boolean> {
    const draft = `${key}.${randomUUID()}`;
    const [from, to] = [this.pathOf(draft), this.pathOf(key)];
    await this.write(draft, bytesOf(text));
    try {
      await link(from, to);
    } catch {
      if (existsSync(to)) return false;
      // The file system has no hard links.
      await rename(from, to);
    } finally {
      await rm(from, { force: true });
    }
    for (const folder of [dirname(to), dirname(dirname(to))]) await flush(folder);
    return true;
  }

  remove(key: string): Promise<void> {
    return rm(this.pathOf(key), { force: true });
  }

  /** Only an empty folder goes. */
  async sweep(folder: string): Promise<void> {
    await rmdir(this.pathOf(folder)).catch(() => undefined);
  }

  freeBytes(): Promise<number> {
    return freeBytesAt(this.root);
  }

  private pathOf(key: string): string {
    return join(this.root, requireInside(key));
  }

  private async follow(key: string): Promise<string> {
    const path = await realpath(this.pathOf(key));
    if (relative(await realpath(this.root), path).split(sep)[0] === '..')
      throw new OutsideStore(`${key} is a link that leads out of the configured folder`);
    return path;
  }
}
