import { $ } from 'zx/core';
import { findDebianProgram } from '../support/debian.js';

const RATE = 100;
export const SYSBENCH = `sysbench oltp_write_only at ${RATE} transactions a second`;

/** Fills sysbench's tables. Returns a function that starts its writes on a member, and gives the one that ends them. */
export async function prepareSysbench(set) {
  const { command, env, root } = await findDebianProgram('sysbench', 'usr/bin/sysbench', 'DBABOT_SYSBENCH');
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

  return async (primary) => {
    const writing = run(primary, '--threads=4', `--rate=${RATE}`, '--time=60', 'run').run();
    // It cannot follow the primary, so it ends at the fence. Any other ending means that the round had no load.
    return async () => {
      const { stdall } = await writing;
      if (!stdall.includes('1290')) throw new Error(`sysbench was not writing at the fence: ${stdall}`);
    };
  };
}
