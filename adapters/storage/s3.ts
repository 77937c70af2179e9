import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { paginateListObjectsV2, S3, S3ServiceException } from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import { UndiciHttpHandler } from '@smithy/undici-http-handler';
import type { Dispatcher } from 'undici';
import { ConnectionLost, messageOf } from '../errors.js';
import type { Bytes } from '../streams.js';
import { type Bucket, Forbidden, requireInside, type Store, type StoredObject } from './store.js';

const SMALLEST_PART = 8 * 1024 ** 2;
/** An object has at most 10,000 parts, which leaves room for one that is twice as large as expected. */
const PARTS = 5000;

const statusOf = (error: unknown): number | undefined =>
  error instanceof S3ServiceException ? error.$metadata.httpStatusCode : undefined;

export class BucketStore implements Store {
  private readonly client: S3;

  constructor(
    private readonly settings: Bucket,
    dispatcher?: Dispatcher,
  ) {
    const { region, endpoint, accessKeyId, secretAccessKey } = settings;
    // The SDK would write its advice on Node.js versions into the log, which holds only JSON.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    this.client = new S3({
      region: region ?? (endpoint && 'us-east-1'),
      endpoint,
      forcePathStyle: endpoint !== undefined,
      credentials: accessKeyId &&
        secretAccessKey && { accessKeyId: accessKeyId.reveal(), secretAccessKey: secretAccessKey.reveal() },
      // Not every service knows the SDK's newer checksums. A backup has one of its own.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: dispatcher
        ? new UndiciHttpHandler({ dispatcher })
        : { connectionTimeout: 5000, socketTimeout: 300_000 },
    });
    // Object Lock demands a checksum of each upload, and this is the one that every service knows.
    this.client.middlewareStack.add(
      (next) => (args) => {
        const { Body } = args.input as { Body?: Uint8Array | string };
        if (Body !== undefined)
          Object.assign(args.input, { ContentMD5: createHash('md5').update(Body).digest('base64') });
        return next(args);
      },
      { step: 'initialize' },
    );
  }

  async list(folder: string): Promise<StoredObject[]> {
    const { Bucket, Key } = this.locate(folder);
    const found: StoredObject[] = [];
    try {
      for await (const { Contents = [] } of paginateListObjectsV2(
        { client: this.client },
        { Bucket, Prefix: `${Key}/` },
      ))
        for (const { Key: key = '', Size, LastModified, ETag } of Contents)
          if (!key.endsWith('/'))
            found.push(describe(key.slice(this.settings.prefix.length), Size, LastModified, ETag));
    } catch (error) {
      this.fail(error);
    }
    return found;
  }

  stat(key: string): Promise<StoredObject | undefined> {
    return this.client.headObject(this.locate(key)).then(
      ({ ContentLength, LastModified, ETag }) => describe(key, ContentLength, LastModified, ETag),
      (error: unknown) => (statusOf(error) === 404 ? undefined : this.fail(error)),
    );
  }

  /** A service hangs up on a reader that pauses, as one does for replica lag. So it goes on from where it was. */
  async *read(key: string): Bytes {
    const target = this.locate(key);
    let [offset, size] = [0, Number.POSITIVE_INFINITY];
    let version: string | undefined;
    while (offset < size) {
      const from = offset;
      try {
        const rest = from > 0 && { Range: `bytes=${from}-`, IfMatch: version };
        const {
          Body,
          ETag,
          ContentLength = Number.POSITIVE_INFINITY,
        } = await this.client.getObject({ ...target, ...rest });
        [version, size] = [ETag, from + ContentLength];
        for await (const block of Body as Readable) {
          offset += block.length;
          yield block;
        }
        return;
      } catch (error) {
        if (offset === from) this.fail(error);
      }
    }
  }

  async write(key: string, source: Bytes, expectedBytes: number): Promise<void> {
    const Body = Readable.from(source, { objectMode: false });
    let fault: unknown;
    Body.on('error', (error) => {
      if (error.name !== 'AbortError') fault = error;
    });
    const partSize = Math.max(SMALLEST_PART, Math.ceil(expectedBytes / PARTS));
    try {
      await new Upload({ client: this.client, params: { ...this.locate(key), Body }, partSize, queueSize: 2 }).done();
    } catch (error) {
      throw fault ?? this.fail(error);
    } finally {
      Body.destroy();
    }
  }

  async create(key: string, text: string): Promise<boolean> {
    const object = { ...this.locate(key), Body: text };
    try {
      await this.client.putObject({ ...object, IfNoneMatch: '*' });
    } catch (error) {
      if (statusOf(error) !== 412 && statusOf(error) !== 501) this.fail(error);
      if (await this.stat(key)) return false;
      // The service has no conditional writes.
      await this.client.putObject(object).catch((again: unknown) => this.fail(again));
    }
    return true;
  }

  async remove(key: string): Promise<void> {
    await this.client.deleteObject(this.locate(key)).catch((error: unknown) => this.fail(error));
  }

  /** Parts of an upload that was never finished are billed, although no listing of objects shows them. */
  async sweep(folder: string): Promise<void> {
    const { Bucket, Key: path } = this.locate(folder);
    // An account that may not list them leaves them to the bucket's lifecycle rules.
    const listed = await this.client.listMultipartUploads({ Bucket, Prefix: `${path}/` }).catch(() => undefined);
    for (const { Key, UploadId } of listed?.Uploads ?? [])
      if (Key?.startsWith(`${path}/`))
        await this.client.abortMultipartUpload({ Bucket, Key, UploadId }).catch(() => undefined);
  }

  async freeBytes(): Promise<undefined> {
    return undefined;
  }

  private locate(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.settings.bucket, Key: this.settings.prefix + requireInside(key) };
  }

  private fail(error: unknown): never {
    const { bucket } = this.settings;
    const { name, code } = error as NodeJS.ErrnoException;
    const status = statusOf(error);
    const answer = `The bucket ${bucket} answered: ${name} (${status}): ${messageOf(error).slice(0, 300)}`;
    if (status && status < 500) throw status === 403 ? new Forbidden(answer) : new Error(answer);
    if (name === 'CredentialsProviderError') throw new Error(`There are no credentials for the bucket ${bucket}`);
    throw new ConnectionLost(`Cannot use the bucket ${bucket}: ${messageOf(error) || code}`);
  }
}

const describe = (key: string, bytes = 0, modified = new Date(0), version = ''): StoredObject => ({
  key,
  bytes,
  modifiedAt: modified.toISOString(),
  version,
});
