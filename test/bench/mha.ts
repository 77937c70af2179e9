import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { $, which } from 'zx/core';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { median, show, target } from './report.js';
import { startStage } from './stage.js';
import { takeTurns, throughSlack } from './switch-rounds.js';

const ROUNDS = 12;

/** MHA 0.58 makes every warning fatal, and newer Perls warn as it parses a version. So a copy lets that one pass. */
async function mendedLibrary(folder) {
  const { stdout } = await $`perl -MMHA::NodeUtil -e ${'print $INC{"MHA/NodeUtil.pm"}'}`;
  const source = await readFile(stdout, 'utf8');
  await mkdir(join(folder, 'MHA'));
  await writeFile(
    join(folder, 'MHA', 'NodeUtil.pm'),
    source.replace(/^use warnings.*;$/m, "$& no warnings 'redundant';"),
  );
  return folder;
}

async function throughMha(lab, set, program) {
  const folder = lab.subfolder('mha');
  const { repl } = set.accounts;
  await set.members[0].sql('CREATE USER mha IDENTIFIED BY ?; GRANT ALL ON *.* TO mha', [repl.password]);
  await set.awaitInStep(set.members[0]);
  const config = join(folder, 'orders.cnf');
  const lines = [
    ...['[server default]', 'user=mha', `password=${repl.password}`, `manager_workdir=${folder}`],
    ...[`repl_user=${repl.user}`, `repl_password=${repl.password}`],
    ...set.members.flatMap(({ port }, index) => [`[server${index + 1}]`, 'hostname=127.0.0.1', `port=${port}`]),
  ];
  await writeFile(config, `${lines.join('\n')}\n`);
  const run = $({ quiet: true, env: { ...process.env, PERL5LIB: await mendedLibrary(folder) } });
  const options = [`--conf=${config}`, '--master_state=alive', '--orig_master_is_new_slave', '--interactive=0'];
  return async (_, to) => () => run`${program} ${options} --new_master_host=127.0.0.1 --new_master_port=${to.port}`;
}

export async function benchMha(lab) {
  const program = await which('masterha_master_switch', { nothrow: true });
  if (!program) {
    console.log('Not measured: MHA is not installed. On Debian it is the package mha4mysql-manager.');
    return;
  }
  // MHA speaks the statements that 8.4 has dropped, and knows neither TLS nor the newer kind of password.
  const options = ['default-authentication-plugin=mysql_native_password'];
  const set = await MysqlSet.start(lab, { series: '8.0', tls: false, options });
  const viaSlack = throughSlack(await startStage(lab, { orders: set.config }));
  const contenders = {
    mha: await throughMha(lab, set, program),
    async dbabot(from, to) {
      // MHA leaves the old primary open to SUPER.
      for (const member of set.members.filter((each) => each !== from))
        await member.sql('SET GLOBAL super_read_only = ON');
      return viaSlack(from, to);
    },
  };
  const { mha, dbabot } = await takeTurns(set, contenders, { rounds: ROUNDS });
  console.log(`Switchover against MHA, ${ROUNDS} interleaved rounds, MySQL ${await set.members[0].value('@@version')}`);
  show('Longest gap between writes, MHA', mha.longest);
  show('Longest gap between writes, dbabot', dbabot.longest);
  show("MHA's whole command", mha.whole);
  show('dbabot, Approve to receipt', dbabot.whole);
  target('Write pause against MHA', median(dbabot.longest) / median(mha.longest), 0.2, 'times');
  target("Approve to receipt against MHA's command", median(dbabot.whole) / median(mha.whole), 0.5, 'times');
}
