/** A host that reaches Slack and its bucket only through an HTTP proxy. */
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { startProduct } from '../../infra/lab/product.js';
import { CLI } from '../../infra/paths.js';
import { freePort, LOOPBACK, Supervised } from '../../infra/servers/supervised.js';
import { backUp, withFolders } from '../support/data.js';
import { startBucket } from '../support/s3.js';
import { useWorld } from '../support/world.js';

const world = useWorld({ setUp: withFolders });

/** It leads only to this host. `tunnels` has the port and the first line of each. */
async function startProxy() {
  const [tunnels, sockets] = [[], []];
  const server = createServer().on('connect', ({ url }, near) => {
    const port = Number(url.split(':').at(-1));
    const far = connect(port, LOOPBACK, () => near.write('HTTP/1.1 200 OK\r\n\r\n'));
    near.on('data', (data) => tunnels.push(`${port} ${String(data).split('\r')[0].slice(0, 100)}`));
    near.pipe(far).pipe(near);
    for (const socket of [near, far]) sockets.push(socket.on('error', () => near.destroy()));
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  world.lab.own({ stop: async () => server.close() && sockets.map((socket) => socket.destroy()) });
  return { url: `http://${LOOPBACK}:${server.address().port}`, seen: () => tunnels.join('\n') };
}

async function configWith(name, changes) {
  const file = join(world.lab.subfolder(name), 'dbabot.yaml');
  await writeFile(file, stringify({ ...world.config, ...changes }));
  return file;
}

test('the Web API, Socket Mode, replies and the bucket go through slack.proxy', async () => {
  const [proxy, bucket] = await Promise.all([startProxy(), startBucket(world.lab)]);
  await world.reconfigure({ slack: { proxy: proxy.url }, backups: { s3: bucket.config } });
  expect(await world.ask('clusters')).toContain('orders');
  await backUp(world);
  await (await world.approved('restore orders')).reaches('succeeded');
  const { port } = new URL(world.slack.config.apiUrl);
  for (const line of [
    `${port} POST .*chat.postMessage`,
    `${port} GET `,
    `${port} POST /respond/`,
    'PUT /dbabot/orders/',
  ])
    expect(proxy.seen()).toMatch(new RegExp(line));

  const { checks } = (await world.cli('doctor', '--json')).json();
  const statusOf = (wanted) => checks.find(({ title }) => title === wanted).status;
  expect(
    ['The app-level token works', 'A file can be written and read again', 'A file can be deleted'].map(statusOf),
  ).toEqual(Array(3).fill('pass'));
  expect(await bucket.list('_doctor')).toEqual([]);
});

test('with https_proxy set, the embedded Temporal is reached directly', async () => {
  const [proxy, file] = [await startProxy(), await configWith('embedded', { temporal: {} })];
  const env = { ...process.env, https_proxy: proxy.url, no_proxy: '', NO_PROXY: '' };
  await (await startProduct(world.lab, 'start', file, env)).stop();
  expect(proxy.seen()).toBe('');
});

test('a bot that cannot reach Slack says so, and stops when it is told to', async () => {
  const slack = { ...world.slack.config, apiUrl: `http://${LOOPBACK}:${await freePort()}/api/` };
  const file = await configWith('cut-off', { slack });
  const bot = new Supervised({ command: process.execPath, args: [CLI, 'start', '--config', file], log: `${file}.log` });
  onTestFinished(() => bot.stop());
  await expect.poll(() => bot.output).toContain('Slack cannot be reached');
  bot.signal('SIGTERM');
  expect(await bot.exited).toEqual([0, null]);
  expect(bot.output).not.toContain('dbabot is ready');
});
