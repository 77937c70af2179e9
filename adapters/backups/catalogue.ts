/**
 * A cluster's backups, a folder each. The storage itself is the catalogue, so it outlives dbabot's own data. The
 * manifest is written last and only once: a folder without one is not a backup.
 */
import { createHash, randomBytes } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { createGunzip, createGzip } from 'node:zlib';
import pMap from 'p-map';
import type { ClusterBase } from '../cluster.js';
import { openStore } from '../storage/open.js';
import type { Store, StoredObject } from '../storage/store.js';
import { BLOCK_BYTES, type Bytes, through, watched } from '../streams.js';
import { filesOf, type Manifest, manifestSchema, type StoredFile } from './manifest.js';

export interface Entry {
  name: string;
  /** `damaged`: a file is missing or has another size. `unreadable`: the manifest is broken, or of a later format. */
  state: 'complete' | 'incomplete' | 'damaged' | 'unreadable';
  at: string;
  manifest?: Manifest;
}

export class ChecksumMismatch extends Error {}

const MANIFEST = 'manifest.json';
const BEGUN = 'begun';
/** Whatever else someone keeps beside the backups is neither listed nor removed. */
const OURS = /^(manifest\.json(\.[\w-]{36})?|begun|[0-9a-f]{8}-\w+\.\w+\.gz)$/;
/** The next levels take twice the time to save a tenth of the space. */
const GZIP_LEVEL = 3;

export class Catalogue {
  private constructor(
    readonly store: Store,
    private readonly root: string,
  ) {}

  /** `rebuilt` holds what a run has made on a scratch server, until it has loaded it. */
  static async open({ name, backups }: ClusterBase, kind: 'backups' | 'rebuilt' = 'backups'): Promise<Catalogue> {
    if (!backups) throw new Error("dbabot's config has no backups section");
    return new Catalogue(await openStore(backups.place), kind === 'backups' ? name : `_rebuilt/${name}`);
  }

  /** The newest first. */
  async list(): Promise<Entry[]> {
    const folders = new Map<string, StoredObject[]>();
    for (const object of await this.store.list(this.root)) {
      const [name = '', file = '', deeper] = object.key.slice(this.root.length + 1).split('/');
      if (OURS.test(file) && deeper === undefined) folders.set(name, [...(folders.get(name) ?? []), object]);
    }
    const entries = await pMap(folders, ([name, objects]) => this.judge(name, objects), { concurrency: 8 });
    return entries.sort((a, b) => b.at.localeCompare(a.at));
  }

  async find(name: string): Promise<Entry | undefined> {
    const objects = await this.objectsOf(name);
    return objects.length > 0 ? this.judge(name, objects) : undefined;
  }

  async require(name: string): Promise<Manifest> {
    const entry = await this.find(name);
    if (entry?.state === 'complete') return entry.manifest as Manifest;
    throw new Error(`Backup ${name} is ${entry?.state ?? 'no longer there'}.`);
  }

  async begin(name: string): Promise<void> {
    await this.store.create(this.keyOf(name, BEGUN), '');
  }

  /** Each attempt writes a file of its own, so one that has been replaced cannot spoil its successor's. */
  async write(name: string, kind: string, source: Bytes, expectedBytes = 0): Promise<StoredFile> {
    const file = `${randomBytes(4).toString('hex')}-${kind}.gz`;
    const hash = createHash('sha256');
    let bytes = 0;
    const packed = through(source, createGzip({ level: GZIP_LEVEL, chunkSize: BLOCK_BYTES }));
    const counted = watched(packed, (block) => {
      hash.update(block);
      bytes += block.length;
    });
    try {
      await this.store.write(this.keyOf(name, file), counted, expectedBytes);
    } finally {
      packed.destroy();
    }
    return { file, bytes, sha256: hash.digest('hex') };
  }

  /** The file's content. It throws at the end if the checksum is wrong. */
  read(name: string, file: StoredFile, onFraction?: (fraction: number) => unknown): Bytes {
    return through(this.readPacked(name, file, onFraction), createGunzip({ chunkSize: BLOCK_BYTES }));
  }

  async verify(name: string, file: StoredFile, onFraction?: (fraction: number) => unknown): Promise<void> {
    for await (const _ of this.readPacked(name, file, onFraction));
  }

  /** Returns the manifest that stands, which is an earlier attempt's if that was first. */
  async complete(manifest: Manifest): Promise<Manifest> {
    await this.store.create(this.keyOf(manifest.name, MANIFEST), `${JSON.stringify(manifest, null, 2)}\n`);
    return this.require(manifest.name);
  }

  /** Removes what is no part of a finished backup: all of it, if it was not finished. */
  async tidy(name: string): Promise<void> {
    const { state, manifest } = (await this.find(name)) ?? {};
    if (state === 'unreadable') return;
    const kept = manifest ? [MANIFEST, ...filesOf(manifest).map(({ file }) => file)] : [];
    for (const { key } of await this.objectsOf(name))
      if (!kept.some((file) => key === this.keyOf(name, file))) await this.store.remove(key);
    await this.store.sweep(`${this.root}/${name}`);
  }

  async remove(name: string): Promise<void> {
    await this.store.remove(this.keyOf(name, MANIFEST));
    await this.tidy(name);
  }

  private keyOf(name: string, file: string): string {
    return `${this.root}/${name}/${file}`;
  }

  private async objectsOf(name: string): Promise<StoredObject[]> {
    const start = this.keyOf(name, '').length;
    return (await this.store.list(`${this.root}/${name}`)).filter(({ key }) => OURS.test(key.slice(start)));
  }

  private async *readPacked(name: string, file: StoredFile, onFraction?: (fraction: number) => unknown): Bytes {
    const hash = createHash('sha256');
    let bytes = 0;
    yield* watched(this.store.read(this.keyOf(name, file.file)), (block) => {
      hash.update(block);
      bytes += block.length;
      return onFraction?.(bytes / file.bytes);
    });
    if (hash.digest('hex') !== file.sha256)
      throw new ChecksumMismatch(`The checksum of ${file.file} in backup ${name} is not the one that was recorded`);
  }

  private async judge(name: string, objects: StoredObject[]): Promise<Entry> {
    const sizeOf = (file: string): number | undefined =>
      objects.find(({ key }) => key === this.keyOf(name, file))?.bytes;
    const at = objects.map(({ modifiedAt }) => modifiedAt).sort()[0] as string;
    if (sizeOf(MANIFEST) === undefined) return { name, state: 'incomplete', at };
    const manifest = parseManifest(await text(this.store.read(this.keyOf(name, MANIFEST))));
    if (!manifest) return { name, state: 'unreadable', at };
    const whole = filesOf(manifest).every(({ file, bytes }) => sizeOf(file) === bytes);
    // The folder's name counts, so that one that was copied in under another name can be used.
    return { name, state: whole ? 'complete' : 'damaged', at: manifest.at, manifest: { ...manifest, name } };
  }
}

function parseManifest(json: string): Manifest | undefined {
  try {
    return manifestSchema.parse(JSON.parse(json));
  } catch {
    return undefined;
  }
}
