import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { freePort, LOOPBACK } from '../../infra/servers/supervised.js';

/** Stands between dbabot and one server, without TLS, and interferes with chosen statements. */
export class SqlProxy {
  rules = [];
  sockets = new Set();
  /** While set, connections are dropped at once. */
  down = false;
  /** Sees what a client sends, before any rule does. */
  onPacket;

  static async start(targetPort) {
    const proxy = new SqlProxy();
    Object.assign(proxy, { targetPort, port: await freePort() });
    proxy.server = createServer({ noDelay: true }, (client) => proxy.relay(client));
    await once(proxy.server.listen(proxy.port, LOOPBACK), 'listening');
    return proxy;
  }

  get address() {
    return `${LOOPBACK}:${this.port}`;
  }

  /**
   * Catches the next statement that matches. The result can `send` it on, send it and `swallow` every answer (which resolves at the first), or
   * `cut` the client off. Until then the server knows nothing of it, and stays connected even if the client dies.
   */
  catch(pattern, { after } = {}) {
    return new Promise((resolve) => this.rules.push({ pattern, after, resolve }));
  }

  relay(client) {
    if (this.down) return client.destroy();
    const server = connect({ host: LOOPBACK, port: this.targetPort, noDelay: true });
    const link = { muted: false, orphaned: false };
    for (const socket of [client, server]) {
      this.sockets.add(socket);
      socket.on('error', () => {}).on('close', () => this.sockets.delete(socket));
    }
    client.on('close', () => link.orphaned || server.destroy());
    server.on('close', () => client.end());
    server.on('data', (data) => link.muted || client.write(data));
    client.on('data', (data) => {
      this.onPacket?.(data);
      const text = data.toString('latin1');
      for (const rule of this.rules) if (rule.after?.test(text)) rule.after = undefined;
      const rule = this.rules.find(({ pattern, after }) => !after && pattern.test(text));
      if (!rule) return server.write(data);
      this.rules.splice(this.rules.indexOf(rule), 1);
      link.orphaned = true;
      rule.resolve({
        send(edit = (statement) => statement) {
          server.write(Buffer.from(edit(text), 'latin1'));
          link.orphaned = false;
        },
        swallow() {
          link.muted = true;
          server.write(data);
          if (server.destroyed) return Promise.resolve();
          return new Promise((answered) => server.once('data', answered).once('close', answered));
        },
        cut: () => client.destroy(),
      });
    });
  }

  reset({ down = false } = {}) {
    this.rules = [];
    this.down = down;
    for (const socket of this.sockets) socket.destroy();
  }

  async stop() {
    this.reset();
    await new Promise((resolve) => this.server.close(resolve));
  }
}

export const FENCE = /SET PERSIST super_read_only = ON/;
export const PROMOTION = /SET GLOBAL super_read_only = OFF, read_only = OFF/;

/** Fills `proxies` with one for each member, and returns the set's config with dbabot going through them. */
export async function behindProxies(lab, set, proxies) {
  const members = {};
  for (const { name, port, address } of set.members) {
    proxies[name] = lab.own(await SqlProxy.start(port));
    members[name] = { address: proxies[name].address, replicationAddress: address };
  }
  return { ...set.config, members };
}
