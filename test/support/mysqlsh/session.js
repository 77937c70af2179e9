import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import mysql from 'mysql2/promise';

const args = process.argv.slice(2);
const [user, origin] = args[args.indexOf('--uri') + 1].split('@');
const open = [];

// As the real one does, it opens the file by its name, which works for a pipe but not for a socket.
const optionFile = readFileSync(args.find((arg) => arg.startsWith('--defaults-file=')).split('=')[1], 'utf8');
const password = /^password="(.*)"$/m.exec(optionFile)[1].replace(/\\(.)/g, '$1');

export { origin };

/** The pause lets whoever watches its output act before the next statement. */
export async function say(line) {
  console.error(line);
  await sleep(40);
}

export async function connect(address) {
  const [host, port] = address.split(':');
  const connection = await mysql
    .createConnection({
      ...{ host, port: Number(port), user: decodeURIComponent(user), password, multipleStatements: true },
      connectAttributes: { program_name: 'mysqlsh' },
      ...(args.includes('--ssl-mode=DISABLED')
        ? { allowPublicKeyRetrieval: args.includes('--get-server-public-key') }
        : { ssl: { rejectUnauthorized: false } }),
    })
    .catch((error) => {
      throw new Error(`Could not open connection to '${address}': ${error.message}`);
    });
  open.push(connection.on('error', () => {}));
  const sql = async (text, values) => (await connection.query(text, values))[0];
  const value = async (expression, values) => (await sql(`SELECT ${expression} AS value`, values))[0].value;
  await sql('SHOW REPLICAS').catch(() => {
    throw new Error(`${address} is unreachable`);
  });
  return { address, sql, value, channel: async () => (await sql('SHOW REPLICA STATUS'))[0] };
}

export const disconnect = () => Promise.allSettled(open.map((connection) => connection.end()));

export async function synchronise(replica, source, seconds = 60) {
  const executed = await source.value('@@gtid_executed');
  if (await replica.value('WAIT_FOR_EXECUTED_GTID_SET(?, ?)', [executed, seconds]))
    throw new Error(`Timeout reached waiting for transactions from ${source.address} on '${replica.address}'`);
}

export async function refuseErrant(replica, source) {
  const executed = await replica.value('@@gtid_executed');
  if (await source.value('GTID_SUBTRACT(?, @@gtid_executed)', [executed]))
    throw new Error(`Errant transactions at ${replica.address}`);
}

/** Each instance replicates with an account of its own, whose password is set afresh. */
export async function makeAccount(primary, replica) {
  const account = [`mysql_innodb_rs_${await replica.value('@@server_id')}`, crypto.randomUUID().slice(0, 30)];
  await primary.sql('CREATE USER IF NOT EXISTS ?; ALTER USER ? IDENTIFIED BY ?; GRANT REPLICATION SLAVE ON *.* TO ?', [
    ...[account[0], ...account, account[0]],
  ]);
  return account;
}

export async function point(replica, source, account) {
  await replica.sql('STOP REPLICA');
  await say(`** Changing replication source of ${replica.address} to ${source.address}`);
  const [host, port] = source.address.split(':');
  const login = account ? ', SOURCE_USER = ?, SOURCE_PASSWORD = ?, SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1' : '';
  await replica.sql(`CHANGE REPLICATION SOURCE TO SOURCE_HOST = ?, SOURCE_PORT = ?${login}; START REPLICA`, [
    host,
    Number(port),
    ...(account ?? []),
  ]);
}
