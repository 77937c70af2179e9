/** The server's side of MySQL's text protocol, as far as the stand-in needs it. */

import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { LOOPBACK } from '../../../infra/servers/supervised.js';

const [COM_QUIT, COM_QUERY, COM_PING] = [1, 3, 14];
const [UTF8MB4, VAR_STRING] = [45, 253];
/** The 4.1 protocol with plugins, and neither TLS nor compression. */
const CAPABILITIES = 0x0008_a20f;

export const failure = (errno, message) => Object.assign(new Error(message), { errno });

function int(value, length) {
  const bytes = Buffer.alloc(length);
  bytes.writeUIntLE(value, 0, Math.min(length, 6));
  return bytes;
}
const sized = (value) => (value < 251 ? int(value, 1) : Buffer.concat([int(254, 1), int(value, 8)]));
const text = (value) =>
  value === null ? int(251, 1) : Buffer.concat([sized(Buffer.byteLength(String(value))), Buffer.from(String(value))]);
const sha1 = (...parts) => createHash('sha1').update(Buffer.concat(parts)).digest();

function packetsOf({ errno, message, columns, rows, affectedRows = 0, insertId = 0, serverStatus = 2 }) {
  if (errno) return [[int(255, 1), int(errno, 2), Buffer.from(`#HY000${message}`)]];
  if (!columns) return [[int(0, 1), sized(affectedRows), sized(insertId), int(serverStatus & 3, 2), int(0, 2)]];
  const end = [int(254, 1), int(0, 2), int(2, 2)];
  const definitions = columns.map(({ name, type = VAR_STRING }) => [
    ...['def', '', '', '', name, name].map(text),
    ...[int(12, 1), int(UTF8MB4, 2), int(255, 4), int(type, 1), int(0, 5)],
  ]);
  return [[sized(columns.length)], ...definitions, end, ...rows.map((row) => row.map(text)), end];
}

/** `open` gets the user's name and the socket, and returns what answers that session's statements. */
export async function listen(port, passwords, open) {
  const sockets = new Set();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
    converse(socket, passwords, open);
  });
  await once(server.listen(port, LOOPBACK), 'listening');
  return () => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => server.close(resolve));
  };
}

function converse(socket, passwords, open) {
  const salt = Buffer.from(randomBytes(10).toString('hex'));
  function send(packets, first) {
    const bodies = packets.map((parts) => Buffer.concat(parts));
    socket.write(Buffer.concat(bodies.flatMap((body, n) => [int(body.length, 3), int((first + n) % 256, 1), body])));
  }
  const greeting = [
    ...[Buffer.from('\n8.0.11\0'), int(1, 4), salt.subarray(0, 8), int(0, 1), int(CAPABILITIES % 0x10000, 2)],
    ...[int(UTF8MB4, 1), int(2, 2), int(CAPABILITIES >> 16, 2), int(21, 1), int(0, 10), salt.subarray(8)],
    Buffer.from('\0mysql_native_password\0'),
  ];
  send([greeting], 0);

  let [answer, pending] = [undefined, Buffer.alloc(0)];
  function logIn(body) {
    const end = body.indexOf(0, 32);
    const [user, token] = [body.toString('utf8', 32, end), body.subarray(end + 2, end + 22)];
    const hash = sha1(Buffer.from(passwords[user] ?? ''));
    if (!(user in passwords) || !token.equals(sha1(salt, sha1(hash)).map((byte, index) => byte ^ hash[index])))
      throw failure(1045, `ProxySQL Error: Access denied for user '${user}'`);
    answer = open(user, socket);
    return {};
  }
  async function handle(body) {
    if (!answer) return logIn(body);
    if (body[0] === COM_QUERY) return answer(body.toString('utf8', 1));
    if (body[0] === COM_PING) return {};
    throw failure(1045, 'Command not supported');
  }
  socket.on('data', (data) => {
    pending = Buffer.concat([pending, data]);
    if (pending.length < 4 || pending.length < 4 + pending.readUIntLE(0, 3)) return;
    const [body, next] = [pending.subarray(4), pending[3] + 1];
    pending = Buffer.alloc(0);
    if (answer && body[0] === COM_QUIT) return socket.end();
    handle(body)
      .catch((error) => (error.errno > 0 ? error : void socket.destroy()))
      .then((result) => result && send(packetsOf(result), next));
  });
}
