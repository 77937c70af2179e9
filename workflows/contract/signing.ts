/** What the bot and the worker sign, so that neither has to trust Temporal. */

import type { RunRequest } from './request.js';

export interface Signed<Payload> {
  payload: Payload;
  signature: string;
}

export type Purpose =
  | 'request'
  | 'scheduled-request'
  | 'inquiry'
  | 'decision'
  | 'seal'
  | 'clearance'
  | 'report'
  | 'routine'
  | 'watch'
  | 'alerts';

/** A worker that predates scheduling would start the run at once. This way it finds the signature wrong, and refuses. */
export const purposeOf = ({ start }: RunRequest): Purpose => (start ? 'scheduled-request' : 'request');

export interface Signer {
  sign<Payload>(purpose: Purpose, payload: Payload): Signed<Payload>;
  verify(purpose: Purpose, signed: Signed<unknown>): boolean;
  digest(value: unknown): string;
}
