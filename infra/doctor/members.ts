import type { HookName } from '../../adapters/cluster.js';
import { TlsFailure } from '../../adapters/errors.js';
import type { MongoCluster } from '../../adapters/mongodb/cluster.js';
import { CODE, hasCode, MongoConnections } from '../../adapters/mongodb/connection.js';
import { Privileges as MongoPrivileges, toReachShard } from '../../adapters/mongodb/privileges.js';
import type { MysqlCluster } from '../../adapters/mysql/cluster.js';
import { Readers } from '../../adapters/mysql/connection.js';
import { Privileges } from '../../adapters/mysql/privileges.js';
import { readSnapshot } from '../../adapters/mysql/snapshot.js';
import { must, should } from '../../runbooks/kit/checks.js';
import type { Cluster } from '../../runbooks/kit/cluster.js';
import { surveyHooks } from '../../runbooks/kit/hooks.js';
import type { Check } from '../../runbooks/kit/plan.js';
import { type Reading, readSet, setLabels } from '../../runbooks/mongodb/lib/set.js';
import { checkProxy, explainUnreadProxy } from '../../runbooks/mysql/lib/proxysql/checks.js';
import { describeView, readViews } from '../../runbooks/mysql/lib/proxysql/views.js';
import { readSet as readMysqlSet } from '../../runbooks/mysql/lib/set/read.js';
import { explainUnreadable, isSilence } from '../../runbooks/mysql/lib/set/unreadable.js';
import { topologyIn } from '../../runbooks/mysql/lib/topology/index.js';
import { listMysqlGrants, type MongoPrivilege, type MysqlGrant, mongoRole, OPTIONAL_MONGO_ACTIONS } from '../grants.js';
import { checkData } from './data.js';

const CONNECTS = 'Reachable, and the login works';
const PROBLEMS = {
  'Supported server': 'It is not a supported server',
  TLS: 'TLS cannot be agreed',
  Login: 'The login is refused',
  Reachable: 'It does not answer',
};

const PRIVILEGES = 'Has its privileges';

const unreachable = (name: string): string => `Correct the address of ${name}, open the way to it, or bring it back.`;

export async function checkCluster(cluster: Cluster): Promise<Check[]> {
  const members = cluster.engine === 'mysql' ? await checkMysql(cluster) : await checkMongo(cluster);
  const connected = members.filter(({ title }) => title === CONNECTS).map(({ member }) => member);
  const finding = {
    expected: 'tls: verify',
    seen:
      cluster.tls === 'off' ? 'tls: off, so nothing is encrypted' : 'tls: required, which encrypts but verifies nobody',
    remedy: 'Give the members certificates for their names, and name your authority with ca.',
  };
  const title = 'The certificate is verified';
  const tls =
    cluster.tls === 'verify'
      ? connected.map((member) => should(title, member, true, finding))
      : [should(title, undefined, false, { problem: 'The certificate is not verified', ...finding })];
  const hooks = await surveyHooks(cluster, Object.keys(cluster.hooks) as HookName[]);
  const data = connected[0] ? await checkData(cluster, connected[0]) : [];
  return [...members, ...tls, ...hooks.checks, ...data];
}

function checkMysql(cluster: MysqlCluster): Promise<Check[]> {
  return Readers.use(cluster, async (readers) => {
    const primaries: string[] = [];
    const checkOne = async (name: string): Promise<Check[]> => {
      const checks: Check[] = [];
      try {
        const reader = await readers.of(name);
        checks.push({ title: CONNECTS, member: name, status: 'pass' });
        const [{ version = '', account = '' } = {}] = await reader.query<{ version: string; account: string }>(
          'SELECT @@version AS version, CURRENT_USER() AS account',
        );
        const held = await Privileges.read(reader);
        const missing: MysqlGrant[] = [];
        for (const grant of listMysqlGrants(version)) {
          const [, columns] = /^SELECT \((.+)\)$/.exec(grant.privilege) ?? [];
          const has = columns
            ? await reader.query(`SELECT ${columns} FROM ${grant.scope} LIMIT 0`).catch(() => undefined)
            : held.has(`${grant.privilege} ON ${grant.scope}`);
          if (!has) missing.push(grant);
        }
        checks.push(...describeMissing(name, account, missing));
        // Without the basic privileges, these would only say the same again.
        if (missing.some(({ optional }) => !optional)) return checks;
        const snapshot = await (topologyIn(cluster).peers?.read ?? readSnapshot)(reader);
        if (snapshot.writable) primaries.push(name);
        checks.push(
          should('Restarts as its option file says', name, snapshot.persistedMode !== 'writable', {
            problem: 'A restart would override its option file',
            expected: 'no persisted read_only=OFF',
            seen: 'one, which overrides a read_only=ON in the option file',
            remedy: `On ${name}: RESET PERSIST super_read_only; RESET PERSIST read_only;`,
          }),
        );
        return [...checks, ...(await topologyIn(cluster, [snapshot]).checkAccount(snapshot, readers))];
      } catch (error) {
        const check = explainUnreadable({ name, error }, false);
        return [...checks, isSilence(error) ? { ...check, remedy: unreachable(name) } : check];
      }
    };
    const checks = (await Promise.all(cluster.members.map(({ name }) => checkOne(name)))).flat();
    return [...adviseWaiting(checks, primaries), ...(await checkProxies(readers))];
  });
}

async function checkProxies(readers: Readers): Promise<Check[]> {
  if (!readers.cluster.proxysql) return [];
  const [{ views, unreadable }, { primary }] = await Promise.all([readViews(readers), readMysqlSet(readers)]);
  return [
    ...unreadable.map((proxy) => ({
      ...explainUnreadProxy(proxy),
      ...(isSilence(proxy.error) && { remedy: unreachable(proxy.name) }),
    })),
    ...views.flatMap((view): Check[] => [
      { title: `ProxySQL ${view.settings.version} ${describeView(view)}`, member: view.name, status: 'pass' },
      ...checkProxy(view, primary?.name),
    ]),
  ];
}

/** What the primary has is on its way. Mending a replica by hand would give it an errant transaction. */
function adviseWaiting(checks: Check[], [primary]: string[]): Check[] {
  if (!primary) return checks;
  const isAlsoOnPrimary = ({ title, seen }: Check): boolean =>
    checks.some((other) => other.member === primary && other.title === title && other.seen === seen);
  const remedy = `This is in order on ${primary}, the primary. Wait until the replica has applied that, which takes as long as any delay, and change nothing on it. If it has caught up, look at its TLS settings.`;
  return checks.map((check) =>
    check.status !== 'pass' && ['Login', PRIVILEGES].includes(check.title) && !isAlsoOnPrimary(check)
      ? { ...check, remedy }
      : check,
  );
}

function describeMissing(member: string, account: string, missing: MysqlGrant[]): Check[] {
  if (missing.length === 0) return [{ title: PRIVILEGES, member, status: 'pass' }];
  const grantee = account.replace(/^(.*)@([^@]*)$/, "'$1'@'$2'");
  return [...new Set(missing.map(({ purpose }) => purpose))].map((purpose) => {
    const grants = missing.filter((grant) => grant.purpose === purpose);
    return (grants[0]?.optional ? should : must)(PRIVILEGES, member, false, {
      problem: 'Privileges are missing',
      expected: `those marked "${purpose}" in the grants file`,
      seen: `no ${grants.map(({ privilege }) => privilege).join(', ')}`,
      remedy: `On the primary: ${grants.map(({ privilege, scope }) => `GRANT ${privilege} ON ${scope} TO ${grantee};`).join(' ')}`,
    });
  });
}

function checkMongo(cluster: MongoCluster): Promise<Check[]> {
  return MongoConnections.read(cluster, async (readers) => {
    const sets = await Promise.all(setLabels(cluster).map((label) => readSet(readers, label)));
    const checkOne = async (reading: Reading): Promise<Check[]> => {
      const { name, kind } = reading;
      const connects: Check = { title: CONNECTS, member: name, status: 'pass' };
      if (kind === 'arbiter') return [connects];
      // A member that cannot be read may only lack a privilege.
      const held = await MongoPrivileges.read(readers.of(name)).catch(() => undefined);
      const wanted = [
        ...mongoRole().privileges,
        { resource: { cluster: true }, actions: kind === 'member' ? toReachShard(reading) : [] },
      ];
      const missing = held
        ? wanted.map((privilege) => lacking(held, privilege)).filter(({ actions }) => actions.length > 0)
        : [];
      const isOptional = missing.every(({ actions }) =>
        actions.every((action) => OPTIONAL_MONGO_ACTIONS.includes(action)),
      );
      if (kind !== 'member' && isOptional) return [explainMongo(reading)];
      return [
        connects,
        (isOptional ? should : must)(PRIVILEGES, name, missing.length === 0, {
          problem: 'Privileges are missing',
          expected: 'those of the role dbabot',
          seen: `no ${missing.flatMap(({ actions }) => actions).join(', ')}`,
          remedy: `On the primary: db.getSiblingDB('admin').grantPrivilegesToRole('dbabot', ${JSON.stringify(missing)})`,
        }),
      ];
    };
    return (await Promise.all(sets.flatMap(({ readings }) => readings).map(checkOne))).flat();
  });
}

function lacking(held: MongoPrivileges, { resource, actions }: MongoPrivilege): MongoPrivilege {
  const { cluster, db = '', collection = '', system_buckets: buckets } = resource;
  const has = (action: string): boolean =>
    cluster ? held.onCluster(action) : held.onCollection(action, { db, collection, timeSeries: buckets !== undefined });
  return { resource, actions: actions.filter((action) => !has(action)) };
}

function explainMongo(reading: Reading): Check {
  const failed = (title: keyof typeof PROBLEMS, seen: string, expected: string, remedy: string): Check =>
    must(title, reading.name, false, { problem: PROBLEMS[title], seen, expected, remedy });
  if (reading.kind === 'unsupported')
    return failed(
      'Supported server',
      reading.what,
      'a member of a replica set',
      "List the members themselves in dbabot's config.",
    );
  const { error: seen = '', cause } = reading.kind === 'unreadable' ? reading : {};
  if (cause instanceof TlsFailure)
    return failed(
      'TLS',
      seen,
      'a connection as secure as the config asks',
      "Set the cluster's tls, ca, cert and key in dbabot's config to match the server.",
    );
  if (hasCode(cause, CODE.authenticationFailed))
    return failed(
      'Login',
      seen,
      'the configured user and password to work',
      "Correct the cluster's user, password or authSource, or create the user.",
    );
  return failed(
    'Reachable',
    seen,
    'an answer',
    `${unreachable(reading.name)} A server that expects TLS, or a client's certificate, also looks like this without it.`,
  );
}
