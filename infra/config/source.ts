import { closeSync, openSync, readSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import { messageOf } from '../../adapters/errors.js';

export type KeyPath = PropertyKey[];

export interface Problem {
  path: KeyPath;
  message: string;
}

export class ConfigError extends Error {}

const LARGEST_FILE_BYTES = 1024 * 1024;
const PROBLEMS_SHOWN = 50;
/** How often aliases may be followed, nested ones multiplied. Thousands of clusters can share their settings. */
const MOST_ALIASES = 10_000;
const BARE_IPV6 = /:\s+\[[0-9a-f.]*:[0-9a-f:.]+\]:\d/i;
const REFERENCE = /\$(\$?)\{([^}]*)\}/g;

/** A config file's text: its values, and the line that each came from. Messages never quote a value. */
export class ConfigSource {
  private readonly lines = new LineCounter();
  private readonly document: Document;
  private readonly text: string;

  constructor(readonly file: string) {
    const text = readText(file).replace(/\r\n?/g, '\n');
    this.text = text;
    this.document = parseDocument(text, {
      schema: 'failsafe',
      merge: true,
      // The library compares every key with every other, which takes minutes in a large section.
      uniqueKeys: false,
      lineCounter: this.lines,
      prettyErrors: false,
      logLevel: 'error',
    });
    // An unknown tag is only a warning to YAML, but it means that a value such as !secret has lost its start.
    const [error] = [...this.document.errors, ...this.document.warnings];
    if (error) {
      const line = this.lines.linePos(error.pos[0]).line;
      const cause = BARE_IPV6.test(text.split('\n')[line - 1] ?? '')
        ? 'write an IPv6 address as "[::1]:3306", with its brackets and quotes.'
        : explainSyntax(error.code, error.message);
      throw new ConfigError(`${file}:${line}: not valid YAML: ${cause}`);
    }
    this.checkKeysAndAliases();
  }

  /** The file's values, with `${ENV}` and `${file:PATH}` filled in wherever `wanted` says so. */
  values(wanted: (path: KeyPath, written: string) => boolean): unknown {
    const problems: Problem[] = [];
    const fill = (value: unknown, path: KeyPath): unknown => {
      if (Array.isArray(value)) return value.map((item, index) => fill(item, [...path, index]));
      if (value && typeof value === 'object') {
        return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item, [...path, key])]));
      }
      if (typeof value !== 'string' || !wanted(path, value)) return value;
      return value.replace(REFERENCE, (whole, escaped: string, name: string) => {
        try {
          return escaped ? whole.slice(1) : this.lookUp(name);
        } catch (error) {
          problems.push({ path, message: messageOf(error) });
          return '';
        }
      });
    };
    const values = fill(this.toJs(), []);
    if (problems.length > 0) throw this.error(problems);
    return values;
  }

  /** The value at a path as YAML's core schema reads it, with its numbers, booleans and nulls. */
  typedAt(path: KeyPath): unknown {
    const all = parseDocument(this.text, { merge: true, logLevel: 'error' }).toJS({ maxAliasCount: MOST_ALIASES });
    return path.reduce((inner, key) => inner?.[key], all);
  }

  /** Paths in the file are relative to the file. */
  resolve(path: string): string {
    return resolve(dirname(this.file), path);
  }

  has(path: KeyPath): boolean {
    return this.locate(path).found;
  }

  error(problems: Problem[]): ConfigError {
    const located = problems
      .slice(0, PROBLEMS_SHOWN)
      .map((problem) => ({ ...problem, line: this.locate(problem.path).line }));
    const lines = located
      .sort((a, b) => a.line - b.line)
      .map(
        ({ line, path, message }) => `${this.file}:${line}: ${path.length > 0 ? `${path.join('.')}: ` : ''}${message}`,
      );
    const more = problems.length - lines.length;
    return new ConfigError([...lines, ...(more > 0 ? [`And ${more} more.`] : [])].join('\n'));
  }

  private checkKeysAndAliases(): void {
    let aliases = 0;
    visit(this.document, {
      Alias: (_, { source }, around) => {
        if (around.some((node) => isNode(node) && node.anchor === source))
          throw new ConfigError(`${this.file}: an alias is inside the section that it names.`);
        if (++aliases > MOST_ALIASES) throw this.tooManyAliases();
      },
      Map: (_, { items }) => {
        const seen = new Set<unknown>();
        for (const key of items.map((pair) => pair.key).filter(isScalar)) {
          if (seen.has(key.value)) {
            const { line } = this.lines.linePos(key.range?.[0] ?? 0);
            throw new ConfigError(`${this.file}:${line}: not valid YAML: this key appears twice in its section.`);
          }
          seen.add(key.value);
        }
      },
    });
  }

  private tooManyAliases(): ConfigError {
    return new ConfigError(`${this.file}: its aliases expand to more than ${MOST_ALIASES} copies, which is the limit.`);
  }

  private toJs(): unknown {
    try {
      return this.document.toJS({ maxAliasCount: MOST_ALIASES });
    } catch (error) {
      if (/alias count/i.test(messageOf(error))) throw this.tooManyAliases();
      throw new ConfigError(`${this.file}: an alias has no anchor. Put a value that starts with * in quotes.`);
    }
  }

  private lookUp(name: string): string {
    if (name.startsWith('file:')) return readText(this.resolve(name.slice('file:'.length))).replace(/[\r\n]+$/, '');
    const value = process.env[name];
    if (value === undefined) throw new Error(`expected the environment variable ${name} to be set`);
    return value;
  }

  /** The line of the key, or of the nearest section above it that exists. */
  private locate(path: KeyPath): { line: number; found: boolean } {
    let node: unknown = this.document.contents;
    let offset = 0;
    let found = true;
    for (const key of path) {
      if (isAlias(node)) node = node.resolve(this.document);
      if (isScalar(node)) break;
      const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.value === key) : undefined;
      const marker: unknown = isSeq(node) ? node.items[Number(key)] : pair?.key;
      found = isNode(marker);
      if (!isNode(marker)) break;
      offset = marker.range?.[0] ?? offset;
      node = pair ? pair.value : marker;
    }
    return { line: Math.max(1, this.lines.linePos(offset).line), found };
  }
}

export function readText(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readAtMost(file, LARGEST_FILE_BYTES + 1);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    throw new ConfigError(`cannot read ${file}: ${missing ? 'there is no such file' : messageOf(error)}`);
  }
  if (bytes.length > LARGEST_FILE_BYTES) throw new ConfigError(`${file} is larger than 1 MB, which is the limit.`);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new ConfigError(`${file} is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** A pipe or a device has no size to ask for. */
function readAtMost(file: string, limit: number): Buffer {
  const [descriptor, buffer] = [openSync(file, 'r'), Buffer.allocUnsafe(limit)];
  try {
    let length = 0;
    for (let read = 1; read > 0 && length < limit; length += read)
      read = readSync(descriptor, buffer, length, limit - length, null);
    return buffer.subarray(0, length);
  } finally {
    closeSync(descriptor);
  }
}

/** YAML's own messages can quote the text that they stumbled on, which may be a password. */
function explainSyntax(code: string, message: string): string {
  if (code === 'TAB_AS_INDENT') return 'indent with spaces, not tabs.';
  const cause = code === 'TAG_RESOLVE_FAILED' ? 'a value starts with !' : message.split(/[:"]/)[0]?.trim();
  return `${cause}. Check the indentation, look for no-break spaces, and put quotes around values with special characters, such as "\${NAME}" inside { }.`;
}
