import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { freePort, LOOPBACK, Supervised } from '../../infra/servers/supervised.js';
import { findHaproxy } from './haproxy.js';

const listens = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, LOOPBACK, () => resolve(Boolean(socket.destroy()))).on('error', () => resolve(false));
  });

/**
 * Temporal's single-process server has neither TLS nor API keys, so HAProxy demands a client certificate and a key
 * in front of it, as hosted services do. Returns the `temporal` section of a config.
 */
export async function startTemporalGate(lab, temporal, { ca, pem, client }) {
  const folder = lab.subfolder('temporal-gate');
  const [port, apiKey] = [await freePort(), randomBytes(16).toString('hex')];
  const config = join(folder, 'haproxy.cfg');
  await writeFile(
    config,
    `global
      maxconn 200
    listen temporal
      mode http
      option abortonclose
      timeout connect 5s
      timeout client 5m
      timeout server 5m
      bind ${LOOPBACK}:${port} ssl crt ${pem} ca-file ${ca} verify required alpn h2
      http-request deny deny_status 401 unless { req.fhdr(authorization) -m str "Bearer ${apiKey}" }
      server temporal ${temporal.address} proto h2\n`,
  );
  const { command, env } = await findHaproxy();
  const gate = lab.own(new Supervised({ command, args: ['-f', config], log: join(folder, 'log') }, env));
  await gate.awaitReady('HAProxy', () => listens(port));
  return { address: `${LOOPBACK}:${port}`, ca, cert: client.cert, key: client.key, apiKey };
}
