/** A file as it was saved, turned into UTF-8 without a byte-order mark. */
import { createGunzip } from 'node:zlib';
import iconv from 'iconv-lite';
import { BLOCK_BYTES, type Bytes, peek, through } from '../streams.js';

export interface Text {
  bytes: Bytes;
  gzipped: boolean;
  encoding: string;
}

const MARKS = { 'utf-8': 'efbbbf', 'utf-32le': 'fffe0000', 'utf-16le': 'fffe', 'utf-16be': 'feff' };
const OTHER_FORMATS = {
  '504b0304': 'a ZIP archive or an Excel workbook',
  d0cf11e0: 'an Excel workbook',
  '28b52ffd': 'compressed with zstd',
  fd377a58: 'compressed with xz',
  '425a6839': 'compressed with bzip2',
};

export const isEncoding = (name: string): boolean => iconv.encodingExists(name);

/** A byte-order mark outranks `given`. */
export async function openText(stored: Bytes, given = 'utf-8'): Promise<Text> {
  const packed = await peek(stored, 4);
  const gzipped = packed.head.toString('hex', 0, 2) === '1f8b';
  const { head, whole } = gzipped
    ? await peek(through(packed.whole, createGunzip({ chunkSize: BLOCK_BYTES })), 4)
    : packed;
  const start = head.toString('hex', 0, 4);
  const [, other] = Object.entries(OTHER_FORMATS).find(([magic]) => magic === start) ?? [];
  const [encoding, mark] = Object.entries(MARKS).find(([, hex]) => start.startsWith(hex)) ?? [given, ''];

  async function* unmarked(): Bytes {
    let skip = mark.length / 2;
    for await (const block of whole) {
      if (other) throw new Error(`It is ${other}. Save it as CSV, plain or gzipped`);
      yield block.subarray(skip);
      skip = 0;
    }
  }
  async function* converted(): Bytes {
    const decoder = iconv.getDecoder(encoding);
    const encode = (text = ''): Buffer => {
      // The decoder puts this in place of what it cannot read. In a Unicode file it can be meant.
      if (!encoding.startsWith('utf') && text.includes('\uFFFD'))
        throw new Error(`It has bytes that are not ${encoding}`);
      return Buffer.from(text);
    };
    let half = '';
    for await (const block of unmarked()) {
      const text = half + decoder.write(block);
      half = /[\uD800-\uDBFF]$/.test(text.slice(-1)) ? text.slice(-1) : '';
      yield encode(half ? text.slice(0, -1) : text);
    }
    yield encode(half + (decoder.end() ?? ''));
  }
  return { bytes: /^utf-?8$/.test(encoding) ? unmarked() : converted(), gzipped, encoding };
}
