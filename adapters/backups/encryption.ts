/** Files in the format of `age`. The library is loaded on first use, since most workers never need it. */

import { Readable } from 'node:stream';
import type { Secret } from '../secret.js';
import type { Bytes } from '../streams.js';

const toWeb = (source: Bytes): ReadableStream<Uint8Array> =>
  Readable.toWeb(Readable.from(source, { objectMode: false }), {
    strategy: { highWaterMark: 1 },
  }) as ReadableStream<Uint8Array>;

async function* fromWeb(stream: ReadableStream<Uint8Array>): Bytes {
  for await (const block of stream) yield Buffer.from(block.buffer, block.byteOffset, block.length);
}

export async function* encrypted(source: Bytes, recipients: string[]): Bytes {
  const encrypter = new (await import('age-encryption')).Encrypter();
  for (const recipient of recipients) encrypter.addRecipient(recipient);
  yield* fromWeb(await encrypter.encrypt(toWeb(source)));
}

/** `identity` is the text of a file that age-keygen wrote, or several of them. */
const keysIn = (identity?: Secret): string[] => identity?.reveal().match(/AGE-SECRET-KEY-[A-Z0-9-]+/g) ?? [];

export async function recipientsOf(identity?: Secret): Promise<string[]> {
  if (!identity) return [];
  const { identityToRecipient } = await import('age-encryption');
  // The library's own error could quote a key.
  return (await Promise.all(keysIn(identity).map((key) => identityToRecipient(key).catch(() => [])))).flat();
}

/** Throws unless one of the keys belongs to one of the recipients. */
export async function requireKey(backup: string, recipients: string[], identity?: Secret): Promise<void> {
  if ((await recipientsOf(identity)).some((recipient) => recipients.includes(recipient))) return;
  const lack = identity ? 'backups.identity has no key for that' : "the worker's config has no backups.identity";
  throw new Error(`Backup ${backup} is encrypted to ${recipients.join(' and ')}, and ${lack}`);
}

export async function* decrypted(source: Bytes, identity?: Secret): Bytes {
  const decrypter = new (await import('age-encryption')).Decrypter();
  for (const key of keysIn(identity)) decrypter.addIdentity(key);
  yield* fromWeb(await decrypter.decrypt(toWeb(source)));
}
