import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import { loadConfig } from '../../infra/config/load.js';
import { ConfigError } from '../../infra/config/source.js';
import { fc } from '../support/properties.js';

const folder = mkdtempSync(join(tmpdir(), 'dbabot-config-'));
const file = join(folder, 'dbabot.yaml');
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

const CLEAN = `slack:
  botToken: xoxb-1
  appToken: xapp-1
roles:
  operator: [U01, S01]
clusters:
  orders:
    engine: mysql
    members: { db1: "db1.example.com:3307", db2: db2.example.com, db3: "[::1]:3308" }
    user: dbabot
    password: hunter2
    tls: off
`;

function load(text, needs = ['slack', 'databases', 'signing', 'temporal']) {
  writeFileSync(file, text);
  const { registry: _, ...values } = loadConfig(file, needs);
  return values;
}

const passwordFrom = (value) => load(CLEAN.replace('hunter2', () => value)).clusters[0].password.reveal();

test('defaults are filled in, and paths are relative to the file', () => {
  const config = load(CLEAN);
  expect(config).toMatchObject({ dataDir: join(folder, 'data'), slack: { mode: 'socket', host: '127.0.0.1' } });
  expect(config.policies).toMatchObject([
    { roles: { operator: ['U01', 'S01'], approver: [] }, approvalTimeoutMs: 1_800_000 },
  ]);
  expect(config.clusters[0].members.map(({ address }) => address)).toEqual([
    { host: 'db1.example.com', port: 3307 },
    { host: 'db2.example.com', port: 3306 },
    { host: '::1', port: 3308 },
  ]);
  expect(`${JSON.stringify(config)}${inspect(config, { depth: 9 })}`).not.toMatch(/hunter2|xoxb/);
});

test('a byte-order mark and CRLF line ends change nothing', () => {
  expect(load(`\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`)).toEqual(load(CLEAN));
});

test.each(['0123', '1e3', 'no', 'null', '12345678901234567890'])('the password %s stays as written', (value) => {
  expect(passwordFrom(value)).toBe(value);
});

test('values come from the environment or from files, and are not read as YAML', () => {
  vi.stubEnv('PASSWORD', 'a: [b ${c} $&');
  writeFileSync(join(folder, 'secret'), 'from a file\r\n');
  expect(passwordFrom('${PASSWORD}')).toBe('a: [b ${c} $&');
  expect(passwordFrom('${file:secret}')).toBe('from a file');
  expect(passwordFrom('$${PASSWORD}')).toBe('${PASSWORD}');
});

test.each([
  ['password:', 'pasword:', ':11: clusters.orders.pasword: unknown key. Did you mean password?'],
  ['roles:', 'role:', ':4: role: unknown key. Did you mean roles?'],
  ['    user: dbabot\n', '', ':7: clusters.orders.user: missing; expected a user name'],
  ['tls: off', 'tls: maybe', ':12: clusters.orders.tls: expected verify, required or off'],
  [':3307', ':99999', ':9: clusters.orders.members.db1.address: expected an address such as'],
  ['db2.example.com', '"db1.example.com:3307"', ':9: clusters.orders.members.db2: expected an address of its own'],
  ['db2:', 'DB1:', ':9: clusters.orders.members: expected names that differ in more than letter case'],
  ['S01', '"@kim"', ':5: roles.operator.1: expected a Slack user ID'],
  ['  appToken: xapp-1\n', '', ':1: slack.appToken: missing; expected a value, since the mode is socket'],
  ['hunter2', '${NOT_SET}', ':11: clusters.orders.password: expected the environment variable NOT_SET to be set'],
  ['tls: off', 'ca: nowhere.pem', ':12: clusters.orders.ca: cannot read'],
  ['tls: off', 'user: again', ':12: not valid YAML: this key appears twice'],
  ['  botToken', '\tbotToken', ':2: not valid YAML: indent with spaces, not tabs'],
  ['hunter2', '!hunter2', ':11: not valid YAML: a value starts with !'],
  ['hunter2', '*hunter2', ': an alias has no anchor'],
  ['hunter2', '|hunter2', ':11: not valid YAML'],
  ['tls: off', 'replication: { user: repl, password: ${X} }', ':12: not valid YAML'],
])('changing %j to %j names the file, the line and what was expected', (before, after, message) => {
  const attempt = () => load(CLEAN.replace(before, () => after));
  expect(attempt).toThrow(`${file}${message}`);
  expect(attempt).not.toThrow('hunter2');
});

test('an empty file, a UTF-16 file and a missing file are named as such', () => {
  expect(() => load('')).toThrow(`${file}:1: expected a section`);
  expect(() => load(Buffer.from(`\uFEFF${CLEAN}`, 'utf16le'))).toThrow('Save it as UTF-8');
  expect(() => loadConfig(join(folder, 'none.yaml'), [])).toThrow('there is no such file');
});

test("a role leaves the other's secrets unresolved, but not its misspelt keys", () => {
  expect(load(CLEAN.replace('hunter2', '${NOT_SET}'), ['slack']).clusters).toEqual([]);
  expect(load(CLEAN.replace('xoxb-1', '${NOT_SET}\n  port: ${NOT_SET}'), ['databases']).slack).toBeUndefined();
  expect(() => load(CLEAN.replace('botToken', 'botTokn'), ['databases'])).toThrow('Did you mean botToken?');
});

test('however the file is damaged, it loads or gives a config error', () => {
  const damage = fc.tuple(
    fc.nat(CLEAN.length),
    fc.nat(12),
    fc.constantFrom('', ':', '\n', '- ', '[', '{', '"', '&a ', '? ', ' '),
  );
  fc.assert(
    fc.property(damage, ([at, length, insert]) => {
      try {
        load(CLEAN.slice(0, at) + insert + CLEAN.slice(at + length));
      } catch (error) {
        expect(error).toBeInstanceOf(ConfigError);
      }
    }),
  );
});

const SHARDED = `clusters:
  events:
    engine: MongoDB
    user: dbabot
    password: hunter2
    shards:
      east: { e1: e1.example.com, e2: "e2.example.com:27018" }
      west: { w1: w1.example.com }
`;

test('a sharded cluster lists its members by shard', () => {
  const { clusters, policies } = load(SHARDED, ['databases']);
  expect(policies).toMatchObject([{ engine: 'mongodb', members: ['e1', 'e2', 'w1'] }]);
  expect(clusters[0]).toMatchObject({ authSource: 'admin', tls: 'verify' });
  expect(clusters[0].members.map(({ shard, address }) => `${shard} ${address.port}`)).toEqual([
    'east 27017',
    'east 27018',
    'west 27017',
  ]);
});

test.each([
  ['MongoDB', 'mongo', ':3: clusters.events.engine: expected mysql or mongodb'],
  ['    engine: MongoDB\n', '', ':2: clusters.events.engine: missing; expected mysql or mongodb'],
  ['w1:', 'E1:', ':6: clusters.events.shards: expected member names that no two shards share'],
  ['w1.example', 'e1.example', ':8: clusters.events.shards.west.w1: expected an address of its own'],
  ['user:', 'members: { m1: m1 }\n    user:', ':7: clusters.events.shards: expected either members or shards'],
  ['user:', 'memory: 4G\n    user:', ':4: clusters.events.memory: unknown key'],
  [/ {4}shards:.*/s, '', ':2: clusters.events.members: missing; expected members by name, or else shards'],
])('in a MongoDB cluster, changing %s to %j is named', (before, after, message) => {
  expect(() => load(SHARDED.replace(before, after), ['databases'])).toThrow(`${file}${message}`);
});

test('a hook is a program, a list or a section, and its secrets are resolved only for the worker', () => {
  const text = `${CLEAN}    hooks:
      drain: &both [./bin/proxy, two words]
      restore: *both
      route: { command: route-writes, timeout: 5s, env: { TOKEN: "\${HOOK_TOKEN}" } }
`;
  expect(load(text, ['slack']).policies).toHaveLength(1);
  vi.stubEnv('HOOK_TOKEN', 'hush-hush');
  const { hooks } = load(text).clusters[0];
  expect(hooks).toMatchObject({
    restore: { command: [join(folder, 'bin', 'proxy'), 'two words'], timeoutMs: 60_000, folder },
    route: { command: ['route-writes'], timeoutMs: 5000 },
  });
  expect(hooks.route.env.TOKEN.reveal()).toBe('hush-hush');
  expect(JSON.stringify(hooks)).not.toContain('hush-hush');
});

test.each([
  ['{ drain: a }', 'hooks.restore: missing; expected a hook that undoes drain'],
  ['{ rout: a }', 'hooks.rout: unknown key. Did you mean route?'],
  ['{ route: [] }', 'expected a program'],
  ['{ route: { command: a, timeout: 5 } }', 'hooks.route.timeout: expected a duration'],
])('the hooks %s are refused', (hooks, message) => {
  expect(() => load(`${CLEAN}    hooks: ${hooks}\n`)).toThrow(message);
});

const withAudit = (url, more = '') => load(`${CLEAN}audit:\n  url: ${JSON.stringify(url)}\n${more}`).audit;

test('audit.url gives back any password that is percent-encoded, and most that are not', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'grapheme' }), (password) => {
      expect(withAudit(`mysql://a:${encodeURIComponent(password)}@[::1]/trail`).password.reveal()).toBe(password);
    }),
  );
  const audit = withAudit('MySQL://dbabot:p@ss/w#rd?:@audit.example.com/trail\n');
  expect(audit).toMatchObject({ address: { host: 'audit.example.com', port: 3306 }, database: 'trail', tls: 'verify' });
  expect(audit.password.reveal()).toBe('p@ss/w#rd?:');
  expect(withAudit('mysql://a@audit/trail', '  password: 100%\n').password.reveal()).toBe('100%');
  expect(inspect(audit, { depth: 9 })).not.toContain('w#rd');
});

test.each([
  ['postgres://a:hunter3@audit/trail', /audit.url: expected mysql:\/\/user/],
  ['mysql://a:hunter3@audit', /expected mysql:/],
  ['mysql://a:hunter3@audit/trail?ssl=false', /nothing after the database/],
  ['mysql://a:hunter3%@audit/trail', /%25 for a %/],
  [
    'mysql://a:hunter3@DB2.example.com:3306/trail',
    /a server that dbabot does not manage, but this address belongs to orders/,
  ],
])('audit.url %s is refused, without its password', (url, message) => {
  expect(() => withAudit(url)).toThrow(message);
  expect(() => withAudit(url)).not.toThrow('hunter3');
});

test('a cluster has the general policy, except for the keys that it gives itself', () => {
  const general = 'approvals: 2\nrequireReason: yes\nchannels: C01, C02\nwindows: ["Sat,Sun 01:00-05:00 UTC"]\n';
  expect(load(`${general}${CLEAN}`).policies).toMatchObject([
    { approvals: 2, requireReason: true, channels: ['C01', 'C02'], windows: [{ days: [6, 7] }] },
  ]);
  expect(load(`${general}${CLEAN}    approvals: 0\n    windows: []\n    labels: { tier: 1 }\n`).policies).toMatchObject(
    [{ approvals: 0, requireReason: true, windows: [], labels: { tier: '1' } }],
  );
});

test.each([
  ['approvals: two', 'expected a number from 0 to 5'],
  ['channels: ["#dba"]', 'expected a channel ID'],
  ['windows: [Sat 02:00-04:00]', 'expected days, times and a zone'],
  ['roles: { breakGlass: [S01] }', 'not a name or a group'],
  ['labels: [prod]', 'expected values by label'],
  ['labels: { env: "a:b" }', 'expected up to 40 letters'],
])('a cluster with %s is refused', (line, message) => {
  expect(() => load(`${CLEAN}    ${line}\n`)).toThrow(message);
});

test.each(['[::1]:3308', '[::1]', '::1', '"2001:db8::1:3306"'])(
  'the IPv6 address %s is told what it lacks',
  (address) => {
    const text = CLEAN.replace(/members: .*/, `members:\n      db1: ${address}`);
    expect(() => load(text)).toThrow(/:10: .*IPv6.*brackets and quotes/);
  },
);

test('tabs after a colon and at the ends of lines change nothing', () => {
  expect(load(CLEAN.replaceAll(': ', ':\t').replaceAll('\n', '\t\n'))).toEqual(load(CLEAN));
});

test('hundreds of clusters can share their settings through an anchor', () => {
  const others = Array.from({ length: 500 }, (_, n) => `  c${n}: { <<: *usual, members: { db1: h${n} } }\n`);
  expect(load(CLEAN.replace('orders:', 'orders: &usual') + others.join('')).clusters).toHaveLength(501);
});

test('a file that is too large, endless, too deep or made to explode is refused by name', () => {
  expect(() => load(`${CLEAN}#${'x'.repeat(1024 ** 2)}`)).toThrow('larger than 1 MB');
  expect(() => loadConfig('/dev/zero', [])).toThrow('larger than 1 MB');
  expect(() => load(`a: ${'['.repeat(100_000)}`)).toThrow(ConfigError);
  expect(() => load('a: &a { b: *a }')).toThrow('inside the section that it names');
  const levels = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]\n`);
  expect(() => load(`a0: &a0 x\n${levels.join('')}`)).toThrow('aliases expand');
});

test('backups and imports have one place each, and a cluster may have habits of its own', () => {
  const general =
    'backups: { s3: { bucket: b, prefix: /team/ }, keep: 7, schedule: daily 02:00 UTC }\nimports: { folder: in }\n';
  const { clusters, policies } = load(`${general}${CLEAN}    backups: { keepFor: 2d, member: db2 }\n`);
  expect(clusters[0]).toMatchObject({
    backups: { place: { s3: { bucket: 'b', prefix: 'team/' } }, keep: 7, keepForMs: 172_800_000, member: 'db2' },
    imports: { folder: join(folder, 'in') },
    data: { user: 'dbabot' },
  });
  expect(policies[0].routines).toMatchObject([{ runbook: 'backup', time: { minutes: 120, zone: 'UTC' } }]);

  expect(() => load(`backups: { folder: a, s3: { bucket: b } }\n${CLEAN}`)).toThrow('either folder or s3');
  expect(() => load(`backups: { folder: a, keep: 0 }\n${CLEAN}`)).toThrow(/backups.keep/);
  expect(() => load(`${CLEAN}    backups: { keep: 1 }\n`)).toThrow('a backups section at the top');
  expect(() => load(`${general}${CLEAN}    backups: { member: db9 }\n`)).toThrow('one of: db1, db2, db3');
});

test("the bot loads a config without the bucket's secret or the data account's", () => {
  const secret = '"${UNSET_SECRET}"';
  const text = `backups: { s3: { bucket: b, accessKeyId: ${secret}, secretAccessKey: ${secret} } }\n${CLEAN}    data: { user: d, password: ${secret} }\n`;
  expect(load(text, ['slack']).policies).toHaveLength(1);
  expect(() => load(text)).toThrow('UNSET_SECRET');
});

describe("a MongoDB cluster's uri", () => {
  const withUri = (uri, needs) => load(`clusters:\n  events:\n    uri: ${uri}\n`, needs ?? ['databases']);

  test('gives the members, the login and TLS', () => {
    const [cluster] = withUri(
      'mongodb://bot:p%40ss:1@m1.example.com,M2.example.com:27018/?authSource=ops&tls=false&w=1',
    ).clusters;
    expect(cluster).toMatchObject({ engine: 'mongodb', user: 'bot', authSource: 'ops', tls: 'off' });
    expect(cluster.password.reveal()).toBe('p@ss:1');
    expect(cluster.members.map(({ name, address }) => `${name} ${address.port}`)).toEqual(['m1 27017', 'm2 27018']);
  });

  test('names members by all of their address where hosts do not tell them apart, and needs no password in the bot', () => {
    const { policies } = withUri('mongodb://bot:${file:secrets/absent}@10.0.0.1:1,10.0.0.1:2/', []);
    expect(policies[0].members).toEqual(['10.0.0.1-1', '10.0.0.1-2']);
  });

  test.each([
    ['mongodb+srv://bot:hunter2@example.com/', /:3: clusters.events.uri: .*init --from/],
    ['mongodb://bot:hunter2%@m1/', /written as %25/],
    ['mysql://bot:hunter2@m1/', /a connection string such as/],
    ['mongodb://bot:hunter2@m1/?authMechanism=GSSAPI', /an authMechanism among/],
  ])('%s is refused without its password', (uri, message) => {
    expect(() => withUri(uri)).toThrow(message);
    expect(() => withUri(uri)).not.toThrow(/hunter2/);
  });
});

describe('proxysql', () => {
  const section = (admins, more = 'writers: 10, readers: 20') =>
    `    proxysql: { admins: [${admins}], user: dbabot, password: secret, ${more} }\n`;
  const STOCK = '  stock:\n    engine: mysql\n    members: { s1: s1 }\n    user: dbabot\n    password: x\n';

  test.each([
    ['east.example.com, west.example.com:7032', ['east 6032', 'west 7032']],
    ['10.0.0.1, 10.0.0.2', ['proxy1 6032', 'proxy2 6032']],
    ['db1.example.com, db2.example.com', ['proxy1 6032', 'proxy2 6032']],
  ])('%s are named apart from each other and from the members', (admins, wanted) => {
    const { proxysql } = load(CLEAN + section(admins)).clusters[0];
    expect(proxysql.admins.map(({ name, address }) => `${name} ${address.port}`)).toEqual(wanted);
    expect(inspect(proxysql)).not.toContain('secret');
  });

  test.each([
    [section(''), 'at least one address'],
    [section('p1, P1:6032'), 'each proxy once'],
    [section('p1', 'writers: 10, readers: 10'), 'another hostgroup than writers'],
    [section('p1') + STOCK + section('p1', 'writers: 20, readers: 30'), 'orders has the same on that proxy'],
    ['    topology: galera\n', 'a proxysql section too'],
  ])('%j is refused', (text, why) => {
    expect(() => load(CLEAN + text)).toThrow(why);
  });
});
