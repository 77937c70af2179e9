export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** The message as a sentence, for joining with others. */
export const sentenceOf = (error: unknown): string => messageOf(error).replace(/(?<![.!?])$/, '.');

/** The server could not be reached or stopped answering, so a statement that was sent may or may not have run. */
export class ConnectionLost extends Error {}

/** The host answered that nothing listens on the port, so the server is not merely slow or cut off. */
export class NotRunning extends ConnectionLost {}

/** Temporal has given this step to another attempt, or the run has closed. */
export class Superseded extends Error {
  constructor() {
    super('Another attempt has taken over this step.');
  }
}

/** A server answered, but TLS could not be agreed with it. */
export class TlsFailure extends ConnectionLost {}

/** A program failed and gave no error code, so only running it again can tell whether the cause has passed. */
export class ToolFailed extends Error {}

/** An error can quote the row that caused it. */
export const withoutValues = (message: string): string =>
  message.replace(/(?<=\b(?:entry|value:?|near) )(?:'.*'(?= for )|'.*'(?= at ))|(?<=dup key: )\{.*/gs, '…');
