/** The two ways in which Slack hands an app a command, a press or an event. Both return what it acknowledges with. */
import { createHmac, randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import type { Server } from 'node:http';
import { WebSocketServer } from 'ws';

export type Envelope =
  { type: 'slash_commands'; payload: Record<string, string> } | { type: 'interactive' | 'events_api'; payload: object };

const ACK_LIMIT_MS = 3000;
const PING_INTERVAL_MS = 10_000;

export class SocketMode {
  private readonly sockets: WebSocketServer;
  private readonly acknowledgements = new EventEmitter().setMaxListeners(0);
  private readonly pinging: NodeJS.Timeout;
  private turn = 0;

  constructor(server: Server, path: string) {
    this.sockets = new WebSocketServer({ server, path });
    this.sockets.on('connection', (socket) => {
      socket.on('error', () => socket.terminate());
      socket.on('message', (data) => {
        const { envelope_id: id, payload } = JSON.parse(String(data));
        this.acknowledgements.emit(String(id), payload);
      });
      socket.send(JSON.stringify({ type: 'hello', num_connections: this.sockets.clients.size }));
    });
    this.pinging = setInterval(() => {
      for (const socket of this.sockets.clients) socket.ping();
    }, PING_INTERVAL_MS);
  }

  async deliver(envelope: Envelope): Promise<unknown> {
    const sockets = [...this.sockets.clients];
    const socket = sockets[this.turn++ % sockets.length];
    if (!socket) throw new Error('dispatch_failed: the app is not connected');
    const id = randomUUID();
    socket.send(JSON.stringify({ ...envelope, envelope_id: id, accepts_response_payload: true }));
    const [payload] = await once(this.acknowledgements, id, { signal: AbortSignal.timeout(ACK_LIMIT_MS) }).catch(() => {
      throw new Error('operation_timeout: the app did not acknowledge within 3 s');
    });
    return payload;
  }

  dropConnections(): void {
    for (const socket of this.sockets.clients) socket.terminate();
  }

  close(): void {
    clearInterval(this.pinging);
    this.dropConnections();
    this.sockets.close();
  }
}

export async function deliverOverHttp(
  url: string,
  signingSecret: string,
  envelope: Envelope,
  sentAt = Date.now(),
): Promise<unknown> {
  const isEvent = envelope.type === 'events_api';
  const fields = envelope.type === 'slash_commands' ? envelope.payload : { payload: JSON.stringify(envelope.payload) };
  const body = isEvent ? JSON.stringify(envelope.payload) : new URLSearchParams(fields).toString();
  const timestamp = String(Math.floor(sentAt / 1000));
  const response = await fetch(url, {
    method: 'POST',
    body,
    headers: {
      'content-type': isEvent ? 'application/json' : 'application/x-www-form-urlencoded',
      'x-slack-request-timestamp': timestamp,
      'x-slack-signature': `v0=${createHmac('sha256', signingSecret).update(`v0:${timestamp}:${body}`).digest('hex')}`,
    },
    signal: AbortSignal.timeout(ACK_LIMIT_MS),
  });
  const answer = await response.text();
  if (!response.ok) throw new Error(`dispatch_failed: the app answered ${response.status}`);
  return answer ? JSON.parse(answer) : undefined;
}
