import { $ } from 'zx/core';
import { findDebianProgram } from './debian.js';

export const findSysbench = () => findDebianProgram('sysbench', 'usr/bin/sysbench', 'DBABOT_SYSBENCH');

/** Fills the tables of oltp_write_only. Returns a function that runs it on a member, with more arguments. */
export async function fillSysbench(set) {
  const { command, env, root } = await findSysbench();
  const { user, password } = set.accounts.app;
  const scripts = root ? `${root}/usr/share/sysbench/` : '';
  const run = (member, ...more) =>
    $({
      quiet: true,
      nothrow: true,
      env: { ...process.env, ...env, ...(root && { LUA_PATH: `${scripts}?.lua` }) },
    })`${command} ${[
      root ? `${scripts}oltp_write_only.lua` : 'oltp_write_only',
      ...['--mysql-host=127.0.0.1', `--mysql-port=${member.port}`, '--mysql-db=shop'],
      ...[`--mysql-user=${user}`, `--mysql-password=${password}`, '--tables=4', '--table-size=10000'],
      ...more,
    ]}`;
  const prepared = await run(set.members[0], 'prepare');
  if (!prepared.ok) throw new Error(`sysbench could not fill its tables: ${prepared.stdall}`);
  await set.awaitInStep(set.members[0]);
  return run;
}
