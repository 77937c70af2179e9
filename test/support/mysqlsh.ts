import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { MysqlSet } from '../../infra/lab/mysql-set.js';
import { packagePath } from '../../infra/paths.js';

const own = (name) => packagePath('test', 'support', 'mysqlsh', name);

/** A password that an option file has to quote. */
export const SHELL_LOGIN = { user: 'dbabot_shell', password: 'a "b" #c\\d' };

export const shellGrants = () =>
  readFileSync(packagePath('infra', 'mysql-grants-shell.sql'), 'utf8').replace(
    '<shell password>',
    SHELL_LOGIN.password.replace('\\', '\\\\'),
  );

/** The real mysqlsh if DBABOT_MYSQLSH names one, and else the stand-in. */
export class ObservedShell {
  constructor(lab) {
    this.folder = lab.subfolder('mysqlsh');
    const program = process.env.DBABOT_MYSQLSH ?? own('stand-in.js');
    this.config = { command: [process.execPath, own('observer.js'), this.folder, program], ...SHELL_LOGIN };
  }

  /** Resolves, once Shell has written this line and is frozen, to a function that sends it a signal. */
  async freezeAt(line) {
    const frozen = join(this.folder, 'frozen');
    rmSync(frozen, { force: true });
    writeFileSync(join(this.folder, 'freeze-at'), line);
    await expect.poll(() => existsSync(frozen) && readFileSync(frozen, 'utf8'), { interval: 5 }).toBeTruthy();
    const pid = Number(readFileSync(frozen, 'utf8'));
    return (signal) => process.kill(pid, signal);
  }

  /** Until the end of the test, Shell exits 0 and does nothing. */
  pretend() {
    writeFileSync(join(this.folder, 'do-nothing'), '');
    onTestFinished(() => rmSync(join(this.folder, 'do-nothing')));
  }
}

export async function rolesInMetadata(set, reader) {
  const rows = await reader.sql('SELECT label, member_role AS role FROM mysql_innodb_cluster_metadata.v2_ar_members');
  const nameOf = (label) => set.members.find(({ address }) => address === label).name;
  return Object.fromEntries(rows.map(({ label, role }) => [nameOf(label), role]));
}

/** Makes three blank servers the site's cluster, for `create-replicaset kind=innodb`. */
export async function startBlankForShell({ lab, clusters }) {
  const set = await MysqlSet.startBlank(lab, 3, ['report-host=127.0.0.1']);
  for (const member of set.members) await member.sql(shellGrants());
  await set.createApplication(set.member('db1'));
  await Promise.all(set.members.map((member) => member.disconnect()));
  const shell = new ObservedShell(lab);
  clusters.orders = { ...set.config, replication: undefined, mysqlsh: shell.config };
  return { set, shell };
}
