#!/usr/bin/env node
// The drain, restore and route hooks for haproxy.cfg. Its one argument is that file's FOLDER.
import { rename, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

const folder = process.argv[2] ?? '';
const { DBABOT_HOOK: hook = '', DBABOT_MEMBER: member, DBABOT_PREVIOUS_MEMBER: previous } = process.env;

/**
 * HAProxy answers a command that worked with an empty line.
 * @param {string} command
 */
async function tell(command) {
  const socket = connect(join(folder, 'admin.sock'));
  socket.write(`${command}\n`);
  const answer = (await text(socket)).trim();
  if (answer) throw new Error(`HAProxy refused "${command}": ${answer}`);
  console.log(command);
}

/** @type {Record<string, () => Promise<void>>} */
const hooks = {
  async drain() {
    await tell(`set server reads/${member} state maint`);
    await tell(`shutdown sessions server reads/${member}`);
  },
  restore: () => tell(`set server reads/${member} state ready`),
  async route() {
    // This also fails if HAProxy does not know the member.
    await tell(`set server writes/${member} state ready`);
    // The file is for HAProxy's next start or reload.
    const map = join(folder, 'primary.map');
    await writeFile(`${map}.new`, `primary ${member}\n`);
    await rename(`${map}.new`, map);
    await tell(`set map ${map} primary ${member}`);
    if (previous) await tell(`shutdown sessions server writes/${previous}`);
  },
};

try {
  const run = hooks[hook];
  if (!folder || !run) throw new Error('Use this as the drain, restore or route hook, with a folder.');
  await run();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
