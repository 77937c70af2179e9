/**
 * What hooks act on: the endpoint through which the application writes, and the hosts' service managers. A hook asks for
 * its work through a proxy, so a fault can strike there as it does at a statement.
 */

import { once } from 'node:events';
import { rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import { LOOPBACK } from '../../infra/servers/supervised.js';
import { SqlProxy } from '../support/sql-proxy.js';

export class Hosts {
  drained = new Set();
  /** For each MongoDB member, its latest request. A service manager takes one at a time. */
  busy = {};

  static async start(world) {
    const hosts = Object.assign(new Hosts(), { world });
    const { lab, proxies, set } = world;
    hosts.server = createServer((socket) => hosts.serve(socket));
    await once(hosts.server.listen(0, LOOPBACK), 'listening');
    proxies.hooks = lab.own(await SqlProxy.start(hosts.server.address().port));
    if (set) hosts.endpoint = lab.own(await SqlProxy.start(set.members[0].port));
    hosts.program = join(lab.subfolder('hooks'), 'hook');
    const script = `exec 3<>/dev/tcp/${LOOPBACK}/${proxies.hooks.port} && echo "HOOK $DBABOT_HOOK $DBABOT_MEMBER" >&3 && read -r answer <&3`;
    await writeFile(hosts.program, `#!/usr/bin/env bash\n${script} && [ "$answer" = done ]\n`, { mode: 0o755 });
    return lab.own(hosts);
  }

  hooks(...names) {
    return Object.fromEntries(names.map((name) => [name, this.program]));
  }

  /** The member that the endpoint leads to. */
  get routedTo() {
    return this.world.set.members.find(({ port }) => port === this.endpoint.targetPort).name;
  }

  /** For a `Writer`, in the place of the members. */
  get asMember() {
    const options = { host: LOOPBACK, port: this.endpoint.port, ssl: { rejectUnauthorized: false } };
    return {
      name: 'endpoint',
      connect: async (login) => (await mysql.createConnection({ ...options, ...login })).on('error', () => {}),
    };
  }

  async reset() {
    await Promise.allSettled(Object.values(this.busy));
    this.drained.clear();
    if (this.endpoint) this.route('db1');
  }

  route(name) {
    this.endpoint.targetPort = this.world.db(name).port;
    this.endpoint.reset();
  }

  serve(socket) {
    socket.on('error', () => {});
    socket.once('data', async (line) => {
      const [, hook, name] = String(line).trim().split(' ');
      this.busy[name] = Promise.allSettled([this.busy[name]]).then(() => this.act(hook, name));
      socket.end(`${await this.busy[name].then(() => 'done', String)}\n`);
    });
  }

  async act(hook, name) {
    const server = () => this.world.mongo.member(name);
    const work = {
      drain: () => this.drained.add(name),
      restore: () => this.drained.delete(name),
      route: () => name !== this.routedTo && this.route(name),
      fence: () => this.world.db(name).stop(),
      stop: () => server().stop(),
      wipe: () => rm(server().dataFolder, { recursive: true, force: true }),
      start: () => server().process.isRunning || server().launch(),
    };
    await work[hook]();
  }

  stop() {
    this.server.close();
  }
}
