/** Files by key, in a folder or a bucket. A key is a path below that place, with `/` between its parts. */
import type { Secret } from '../secret.js';
import type { Bytes } from '../streams.js';

export interface Bucket {
  bucket: string;
  region?: string;
  endpoint?: string;
  /** Empty, or ending in `/`. */
  prefix: string;
  /** Without them, the AWS SDK looks in its usual places. */
  accessKeyId?: Secret;
  secretAccessKey?: Secret;
  proxy?: Secret;
}

export type Place = { folder: string } | { s3: Bucket };

export interface StoredObject {
  key: string;
  bytes: number;
  modifiedAt: string;
  /** Changes whenever the content may have. */
  version: string;
}

export interface Store {
  /** Everything below a folder's key. */
  list(folder: string): Promise<StoredObject[]>;
  stat(key: string): Promise<StoredObject | undefined>;
  read(key: string): Bytes;
  /** `expectedBytes` only has to be roughly right. */
  write(key: string, source: Bytes, expectedBytes: number): Promise<void>;
  /** Whole or not at all, and never over a file that exists. Says whether it wrote. */
  create(key: string, text: string): Promise<boolean>;
  remove(key: string): Promise<void>;
  /** Removes what writes that never finished have left below a folder's key. */
  sweep(folder: string): Promise<void>;
  /** Unknown for a bucket. */
  freeBytes(): Promise<number | undefined>;
}

/** A bucket's policy or its Object Lock forbids it, so trying again would not help. */
export class Forbidden extends Error {}

/** Why the storage would not do it. Any other failure is thrown. */
export const refusalOf = (attempt: Promise<unknown>): Promise<string | undefined> =>
  attempt.then(
    () => undefined,
    (error: unknown) => (error instanceof Forbidden ? error.message : Promise.reject(error)),
  );

export class OutsideStore extends Error {}

export function requireInside(key: string): string {
  const climbs = key.split(/[/\\]/).some((part) => part === '' || part === '..' || part === '.');
  if (climbs || /\p{Cc}/u.test(key)) throw new OutsideStore(`${key} is not a path below the configured place`);
  return key;
}

export const describePlace = (place: Place): string =>
  'folder' in place ? place.folder : `s3://${place.s3.bucket}/${place.s3.prefix}`.replace(/\/$/, '');
