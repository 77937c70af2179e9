/**
 * A cluster's backups, a folder each. The storage itself is the catalogue, so it outlives dbabot's own data. The
 * manifest is written last and only once: a folder without one is not a backup.
 */

import { createHash, randomBytes } from 'node:crypto';
import { basename } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { createGunzip, createGzip } from 'node:zlib';
import pMap from 'p-map';
import type { ZodType } from 'zod';
import type { ClusterBase } from '../cluster.js';
import type { Secret } from '../secret.js';
import { openStore } from '../storage/open.js';
import type { Store, StoredObject } from '../storage/store.js';
import { BLOCK_BYTES, type Bytes, bytesOf, through, watched } from '../streams.js';
import type { Contents } from './contents.js';
import { contentsSchema } from './contents.js';
import { decrypted, encrypted, recipientsOf, requireKey } from './encryption.js';
import type { Verdict } from './manifest.js';
import { bytesIn, filesOf, type Manifest, manifestSchema, type StoredFile, verdictSchema } from './manifest.js';

export interface Entry {
  name: string;
  /** `damaged`: a file is missing, or has another size or checksum. `unreadable`: the manifest is broken, or of a later format. */
  state: 'complete' | 'incomplete' | 'damaged' | 'unreadable';
  at: string;
  manifest?: Manifest;
  verdict?: Verdict;
}

export class ChecksumMismatch extends Error {}

const MANIFEST = 'manifest.json';
const BEGUN = 'begun';
const VERDICT = 'verdict.json';
/** Whatever else someone keeps beside the backups is neither listed nor removed. */
const OURS = /^(manifest\.json(\.[\w-]{36})?|begun|verdict\.json|[0-9a-f]{8}-\w+\.\w+\.gz(\.age)?)$/;
const PREFIX_LENGTH = 8;
/** The next levels take twice the time to save a tenth of the space. */
const GZIP_LEVEL = 3;

export class Catalogue {
  /** Each attempt writes files of its own, so one that has been replaced cannot spoil its successor's. */
  private readonly prefix = randomBytes(PREFIX_LENGTH / 2).toString('hex');

  private constructor(
    readonly store: Store,
    private readonly root: string,
    /** Whom new files are encrypted to. */
    readonly recipients?: string[],
    private readonly identity?: Secret,
  ) {}

  /** `rebuilt` holds what a run has made on a scratch server, until it has loaded it. */
  static async open({ name, backups }: ClusterBase, kind: 'backups' | 'rebuilt' = 'backups'): Promise<Catalogue> {
    if (!backups) throw new Error("dbabot's config has no backups section");
    const [store, { recipients, identity }] = [await openStore(backups.place), backups];
    if (kind === 'backups') return new Catalogue(store, name, recipients, identity);
    // The worker has to read that again, so it is encrypted to the worker's own keys.
    const own = await recipientsOf(identity);
    return new Catalogue(store, `_rebuilt/${name}`, own.length > 0 ? own : undefined, identity);
  }

  /** The newest first. */
  async list(): Promise<Entry[]> {
    const folders = new Map<string, StoredObject[]>();
    for (const object of await this.store.list(this.root)) {
      const [name = '', file = '', deeper] = object.key.slice(this.root.length + 1).split('/');
      if (OURS.test(file) && deeper === undefined) folders.get(name)?.push(object) ?? folders.set(name, [object]);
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

  /** `kind` is the file's name, such as dump.sql. */
  async write(name: string, kind: string, source: Bytes, expectedBytes = 0): Promise<StoredFile> {
    const file = `${this.prefix}-${kind}.gz${this.recipients ? '.age' : ''}`;
    const hash = createHash('sha256');
    let bytes = 0;
    const packed = through(source, createGzip({ level: GZIP_LEVEL, chunkSize: BLOCK_BYTES }));
    const counted = watched(this.recipients ? encrypted(packed, this.recipients) : packed, (block) => {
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
    const stored = this.readPacked(name, file, onFraction);
    const packed = file.file.endsWith('.age') ? decrypted(stored, this.identity) : stored;
    return through(packed, createGunzip({ chunkSize: BLOCK_BYTES }));
  }

  /** Nothing for a backup that has none. */
  async readContents({ name, contents }: Manifest): Promise<Contents | undefined> {
    return contents && contentsSchema.parse(await json(this.read(name, contents)));
  }

  async requireKey({ name, recipients }: Manifest): Promise<void> {
    if (recipients) await requireKey(name, recipients, this.identity);
  }

  async record(name: string, verdict: Verdict): Promise<void> {
    await this.store.write(this.keyOf(name, VERDICT), bytesOf(`${JSON.stringify(verdict)}\n`), 0);
  }

  async verify(name: string, files: StoredFile[], onFraction?: (fraction: number) => unknown): Promise<void> {
    const total = bytesIn(files);
    let read = 0;
    async function drain(source: Bytes): Promise<void> {
      for await (const { length } of source) {
        read += length;
        await onFraction?.(read / total);
      }
    }
    await pMap(files, (file) => drain(this.readPacked(name, file)), { concurrency: 4 });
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
    const kept = manifest ? [MANIFEST, VERDICT, ...filesOf(manifest).map(({ file }) => file)] : [];
    const isKept = (file: string): boolean =>
      kept.includes(file) || (manifest !== undefined && isPiece(file, manifest));
    const spare = (await this.objectsOf(name)).filter(({ key }) => !isKept(basename(key)));
    await pMap(spare, ({ key }) => this.store.remove(key), { concurrency: 8 });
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
    const manifest = await this.readJson(name, MANIFEST, manifestSchema);
    if (!manifest) return { name, state: 'unreadable', at };
    const verdict = sizeOf(VERDICT) === undefined ? undefined : await this.readJson(name, VERDICT, verdictSchema);
    const pieces = objects.filter(({ key }) => isPiece(basename(key), manifest));
    const whole =
      filesOf(manifest).every(({ file, bytes }) => sizeOf(file) === bytes) &&
      pieces.length === (manifest.pieces?.count ?? 0) &&
      bytesIn(pieces) === (manifest.pieces?.bytes ?? 0);
    const state = whole && verdict?.result !== 'damaged' ? 'complete' : 'damaged';
    // The folder's name counts, so that one that was copied in under another name can be used.
    return { name, state, at: manifest.at, manifest: { ...manifest, name }, verdict };
  }

  private async readJson<Value>(name: string, file: string, schema: ZodType<Value>): Promise<Value | undefined> {
    const content = await text(this.store.read(this.keyOf(name, file)));
    try {
      return schema.parse(JSON.parse(content));
    } catch {
      return undefined;
    }
  }
}

const isPiece = (file: string, { contents }: Manifest): boolean =>
  contents !== undefined && file.startsWith(contents.file.slice(0, PREFIX_LENGTH)) && /^\w+-\d+_/.test(file);
