/** Pieces for streams of any length, none of which holds more than a block or a line. */
import { pipeline, type Transform } from 'node:stream';

export type Bytes = AsyncIterable<Buffer>;

export const BLOCK_BYTES = 256 * 1024;
const NEWLINE = 10;

/** An error on either side reaches whoever reads the result. */
export const through = (source: Bytes, transform: Transform | NodeJS.ReadWriteStream): Transform =>
  pipeline(source, transform, () => undefined) as Transform;

export async function* watched(source: Bytes, see: (block: Buffer) => unknown): AsyncGenerator<Buffer> {
  for await (const block of source) {
    await see(block);
    yield block;
  }
}

/** The same bytes, in blocks that end where a line does. */
export async function* wholeLines(source: Bytes): AsyncGenerator<Buffer> {
  const begun: Buffer[] = [];
  for await (const block of source) {
    const end = block.lastIndexOf(NEWLINE) + 1;
    if (end > 0) yield Buffer.concat([...begun.splice(0), block.subarray(0, end)]);
    if (end < block.length) begun.push(block.subarray(end));
  }
  if (begun.length > 0) yield Buffer.concat(begun);
}

/** The same bytes, in fewer blocks. */
export async function* inBlocks(source: Bytes): AsyncGenerator<Buffer> {
  const held: Buffer[] = [];
  let bytes = 0;
  for await (const block of source) {
    held.push(block);
    bytes += block.length;
    if (bytes < BLOCK_BYTES) continue;
    yield Buffer.concat(held.splice(0));
    bytes = 0;
  }
  if (bytes > 0) yield Buffer.concat(held);
}

/** The first `length` bytes, or all there are, and the stream with them still in it. */
export async function peek(source: Bytes, length: number): Promise<{ head: Buffer; whole: Bytes }> {
  const iterator = source[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < length) {
    const { done, value } = await iterator.next();
    if (done) break;
    head = Buffer.concat([head, value]);
  }
  async function* whole(): AsyncGenerator<Buffer> {
    try {
      yield head;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return { head, whole: whole() };
}

export async function* bytesOf(text: string): AsyncGenerator<Buffer> {
  yield Buffer.from(text);
}
