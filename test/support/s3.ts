import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { S3 } from '@aws-sdk/client-s3';
import { SEAWEEDFS } from '../../infra/lab/programs.js';
import { locate } from '../../infra/servers/install.js';
import { freePort, LOOPBACK, Supervised } from '../../infra/servers/supervised.js';

/** A real SeaweedFS with one bucket, which takes only signed requests. */
export async function startBucket(lab) {
  const folder = lab.subfolder('seaweedfs');
  const keys = { accessKeyId: 'dbabot', secretAccessKey: randomBytes(16).toString('hex') };
  const credentials = [{ accessKey: keys.accessKeyId, secretKey: keys.secretAccessKey }];
  const identities = [{ name: 'dbabot', credentials, actions: ['Admin', 'Read', 'List', 'Write'] }];
  await writeFile(join(folder, 's3.json'), JSON.stringify({ identities }));
  const ports = {};
  for (const part of ['master', 'volume', 'filer', 's3'])
    for (const kind of ['port', 'port.grpc']) ports[`${part}.${kind}`] = await freePort();
  const options = {
    ...ports,
    dir: folder,
    ip: LOOPBACK,
    'ip.bind': LOOPBACK,
    's3.config': join(folder, 's3.json'),
    's3.port.iceberg': 0,
    's3.localSocket': join(folder, 's3.sock'),
    'filer.localSocket': join(folder, 'filer.sock'),
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 1024,
    'volume.max': 100,
    'volume.minFreeSpace': '100MiB',
  };
  const args = ['server', '-s3', ...Object.entries(options).map(([name, value]) => `-${name}=${value}`)];
  const server = lab.own(new Supervised({ command: await locate(SEAWEEDFS), args, log: join(folder, 'log') }));

  const config = { bucket: 'dbabot', region: 'us-east-1', endpoint: `http://${LOOPBACK}:${ports['s3.port']}`, ...keys };
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const client = new S3({
    ...config,
    credentials: { ...keys },
    forcePathStyle: true,
    maxAttempts: 1,
    requestChecksumCalculation: 'WHEN_REQUIRED',
  });
  const put = (Key, Body) => client.putObject({ Bucket: config.bucket, Key, Body });
  await server.awaitReady('SeaweedFS', async () => {
    await client.createBucket({ Bucket: config.bucket }).catch(() => {});
    return put('ready', 'yes').then(Boolean, () => false);
  });
  const list = async (Prefix) =>
    ((await client.listObjectsV2({ Bucket: config.bucket, Prefix })).Contents ?? []).map(({ Key }) => Key);
  return { config, client, server, put, list };
}

/** Stands in for Amazon's Object Lock, in front of a bucket: an upload needs a checksum, and nothing can be deleted. */
export async function withObjectLock(lab, { config }) {
  const server = createServer((incoming, response) => {
    const { method, url, headers } = incoming;
    const refuse = (status, code, message) =>
      incoming
        .resume()
        .on('end', () =>
          response.writeHead(status).end(`<Error><Code>${code}</Code><Message>${message}</Message></Error>`),
        );
    if (method === 'DELETE') return refuse(403, 'AccessDenied', 'The object is protected by Object Lock.');
    if (method === 'PUT' && !headers['content-md5']) return refuse(400, 'InvalidRequest', 'A checksum is required.');
    incoming.pipe(
      request(new URL(url, config.endpoint), { method, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      ),
    );
  }).listen(0, LOOPBACK);
  await once(server, 'listening');
  lab.own({ stop: async () => server.close().closeAllConnections() });
  return { ...config, endpoint: `http://${LOOPBACK}:${server.address().port}` };
}
