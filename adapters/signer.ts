import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import stringify from 'safe-stable-stringify';
import type { Secret } from './secret.js';

/** The same text for equal values, whatever the order of their keys. */
export const canonical = (value: unknown): string => stringify(value) ?? 'null';

export const digest = (value: unknown): string => createHash('sha256').update(canonical(value)).digest('hex');

/** Signs with HMAC-SHA256. The purpose is signed too, so that one kind of message cannot pass for another. */
export class HmacSigner {
  constructor(private readonly key: Secret) {}

  readonly digest = digest;

  sign<Payload>(purpose: string, payload: Payload): { payload: Payload; signature: string } {
    const signature = createHmac('sha256', this.key.reveal())
      .update(canonical([purpose, payload]))
      .digest('base64url');
    return { payload, signature };
  }

  verify(purpose: string, signed: { payload: unknown; signature: string }): boolean {
    const expected = Buffer.from(this.sign(purpose, signed.payload).signature);
    const given = Buffer.from(String(signed.signature));
    return expected.length === given.length && timingSafeEqual(expected, given);
  }
}
