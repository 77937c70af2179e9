/** Runs that change a MySQL server's settings. */

import { expect } from 'vitest';
import { settingOf, statusOf } from '../../support/mysql.js';
import { at, withChanges } from '../points.js';
import { onMysql } from './on-mysql.js';

const MB = 1024 ** 2;

/** It is set and persisted on each of the members if the run has succeeded, and is as it was otherwise. */
const expectSetting = (members, name, before, after) => async (state) => {
  for (const member of members) {
    await expect.poll(() => statusOf(member, 'Innodb_buffer_pool_resize_status_code')).toBe('0');
    expect(await settingOf(member, name), member.name).toEqual(
      state === 'succeeded' ? [`${after}`, `${after}`] : [`${before}`, null],
    );
  }
};

export const resize = onMysql({
  name: 'resize-buffer-pool',
  command: 'resize-buffer-pool orders size=160M',
  pick: withChanges(({ member }) => member === 'db1'),
  prepare: ({ set }) => expectSetting(set.members, 'innodb_buffer_pool_size', 128 * MB, 160 * MB),
});

const setVariable = onMysql({
  name: 'set-variable',
  command: 'set-variable orders name=wait_timeout value=600',
  prepare: ({ set }) => expectSetting(set.members, 'wait_timeout', 28_800, 600),
});

/** Its bounds leave room for one move, down from an I/O capacity that so light a load has no use for. */
const tuneFlushing = onMysql({
  name: 'tune-flushing',
  command: 'tune-flushing orders sample=2s min-io=15000',
  pick: at(/tune-flushing.* SET GLOBAL/),
  // Whether the load was steady enough to keep the move depends on the machine.
  mayEnd: 'unchanged',
  async prepare({ set }) {
    const primary = set.member('db1');
    await primary.sql(`SET GLOBAL innodb_redo_log_capacity = ${256 * MB}; CREATE TABLE shop.padding (filler TEXT);
      CREATE TRIGGER shop.padded AFTER INSERT ON shop.orders FOR EACH ROW INSERT INTO shop.padding VALUES (REPEAT('x', 4000))`);
    await expect.poll(() => statusOf(primary, 'Innodb_redo_log_capacity_resized')).toBe(String(256 * MB));
    return expectSetting([primary], 'innodb_io_capacity_max', 20_000, 15_000);
  },
});

export const SETTING_SCENARIOS = [resize, setVariable, tuneFlushing];
