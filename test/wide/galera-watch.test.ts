import { expect, test } from 'vitest';
import { buttonsOf } from '../../infra/lab/slack/local-slack.js';
import { CHANNELS, USERS } from '../../infra/lab/slack/workspace.js';
import { addGalera } from '../support/proxysql/site.js';
import { textOf } from '../support/run.js';
import { useWorld } from '../support/world.js';

const world = useWorld({
  mysql: false,
  async setUp(site) {
    await addGalera(site);
    await Promise.all(site.proxysql.map((proxy) => proxy.beforeGalera([1000, 100, 10])));
    site.settings.watch = { channel: CHANNELS.dba.id, every: '1s' };
  },
});

test('after a crash of the writer the watch offers pin-writer, and the node returns as a reader', async () => {
  const failed = world.galera.member('g1');
  await failed.process.kill();
  await failed.disconnect();
  const alert = () =>
    world.slack.workspace.messages.find((message) =>
      textOf(message).includes('Writes have failed over to g2, and will fail back to g1'),
    );
  await expect.poll(alert).toBeDefined();
  const { action_id } = buttonsOf(alert().blocks).find(({ text }) => text.text === 'Pin the writer');
  const run = await world.cardAfter(() => world.slack.press(USERS.operator, alert(), action_id));
  await (await run.approve()).reaches('succeeded');

  await failed.launch();
  await expect
    .poll(() => world.onProxies((proxy) => proxy.rows()))
    .toEqual(expect.arrayContaining(['10 g1 SHUNNED', '10 g2 ONLINE', '20 g1 ONLINE']));
  await expect.poll(() => world.ask('status orders')).toContain('All is well');
});
