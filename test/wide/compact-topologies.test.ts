import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { Lab } from '../../infra/lab/lab.js';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { bloat, MongoWriter } from '../../infra/lab/mongo-workload.js';
import { MONGO_SERIES } from '../../infra/lab/programs.js';
import { MAX_PLAN_BYTES } from '../../runbooks/kit/validate.js';
import { builtIn } from '../../runbooks/registry.js';
import { makeCertificates } from '../support/certificates.js';
import { clusterFrom } from '../support/config.js';
import { fileSizes, primaryName } from '../support/mongo.js';
import { startSharded } from '../support/sharded.js';
import { useWorld } from '../support/world.js';

const world = useWorld({
  mysql: false,
  keepsConfig: true,
  setUp({ clusters }) {
    clusters.events = { engine: 'mongodb', members: { unused: 'unused.invalid' }, user: 'none', password: '' };
  },
});

let lab;
beforeEach(() => {
  lab = new Lab();
});
afterEach(() => lab.stop());

const manage = (events) => world.reconfigure({ clusters: { events } });
const planFor = (section, params = {}) =>
  builtIn.plan({ runbook: 'compact', cluster: 'events', params }, clusterFrom(lab, section, 'events'));
const findings = (plan, status) =>
  plan.checks
    .filter((check) => check.status === status)
    .map(({ member = '', title, seen, remedy }) => `${member} ${title}: ${seen} ${remedy}`)
    .join('\n');

async function expectCompacted(members, run, gates) {
  const before = await fileSizes(members);
  await run.approve();
  for (const primary of gates) {
    await run.shows(new RegExp(`Next: Step ${primary} down`));
    await run.approve();
  }
  await run.reaches('succeeded');
  const after = await fileSizes(members);
  expect(members.filter((_, index) => after[index] > before[index] / 2).map(({ name }) => name)).toEqual([]);
}

test.each(MONGO_SERIES)('MongoDB %s is compacted over verified TLS', async (series) => {
  const { ca, cert, key } = await makeCertificates(lab.folder);
  const pem = join(lab.folder, 'both.pem');
  await writeFile(pem, (await readFile(cert, 'utf8')) + (await readFile(key, 'utf8')));
  const set = await MongoSet.start(lab, { series, members: { m1: {}, m2: {} }, tls: { ca, pem } });
  const app = set.client.db('app');
  await app.createCollection('readings', { timeseries: { timeField: 'at' } });
  await app.createCollection('summary', { viewOn: 'events' });
  await Promise.all([bloat(set.client, set.members), manage(set.config)]);
  const writer = lab.own(new MongoWriter(set.client));

  const run = await (await world.request('compact events')).reaches('awaiting-approval');
  await expectCompacted(set.members, run, ['m1']);
  expect(await primaryName(set)).toBe('m2');
  expect(await writer.missingOn(set.client)).toEqual([]);
  const rows = parse(run.files[0].content, { bom: true, columns: true });
  expect(rows.find(({ collection }) => collection === 'readings').action).toContain(
    series === '6.0' ? 'needs MongoDB 7.0' : 'less than min-reclaim',
  );
  expect(rows.map(({ collection }) => collection)).not.toContain('summary');

  if (series !== '8.0') return;
  const { ca: _, ...untrusting } = set.config;
  const [unverified, encrypted] = await Promise.all([planFor(untrusting), planFor({ ...untrusting, tls: 'required' })]);
  expect(findings(unverified, 'fail')).toMatch(/m1 Answers: .*certificate/);
  expect(findings(encrypted, 'fail')).toBe('');
});

test('hidden and delayed members go first, and an arbiter is left alone', async () => {
  const members = {
    m1: {},
    m2: {},
    low: { priority: 0.5 },
    hidden: { hidden: true, priority: 0 },
    delayed: { hidden: true, priority: 0, votes: 0, secondaryDelaySecs: 1 },
    arbiter: { arbiterOnly: true },
  };
  const set = await MongoSet.start(lab, { members });
  const withData = set.members.slice(0, -1);
  await Promise.all([bloat(set.client, withData), manage(set.config)]);

  expect(await world.ask('status events')).toMatch(
    /🟢 hidden \(secondary\).*hidden, priority 0.*\n🟢 delayed .*delayed by 1 s.*no vote.*\n🟢 arbiter \(arbiter\)/,
  );
  expect(findings(await planFor(set.config, { member: 'arbiter' }), 'fail')).toContain('an arbiter');
  const { hidden: _, arbiter: __, ...fewer } = set.config.members;
  expect(findings(await planFor({ ...set.config, members: fewer }), 'warn')).toContain(
    `Every member of events is in dbabot's config: not ${set.member('hidden').address} dbabot`,
  );

  const run = await (await world.request('compact events')).reaches('awaiting-approval');
  expect(run.text).toMatch(/1. Compact hidden\n2. Compact delayed\n3. Compact low\n4. Compact m2\n5. Step m1 down/);
  await expectCompacted(withData, run, ['m1']);
});

test('a sharded cluster is compacted shard by shard, under writes through mongos', async () => {
  const { mongos, shards, config } = await startSharded(lab);
  const members = shards.flatMap((shard) => shard.members);
  await mongos.admin({ shardCollection: 'app.ticks', key: { _id: 'hashed' } });
  const create = () => mongos.admin({ shardCollection: 'app.events', key: { _id: 'hashed' } });
  await Promise.all([bloat(mongos.client, members, { documents: 4000, create }), manage(config)]);
  const writer = lab.own(new MongoWriter(mongos.client));

  const { shards: _, ...account } = config;
  const throughRouter = await planFor({ ...account, members: { router: mongos.address } });
  expect(findings(throughRouter, 'fail')).toContain('router A replica set member: a mongos');
  const half = await planFor({ ...account, shards: { west: config.shards.west } });
  expect(findings(half, 'warn')).toContain("Every shard is in dbabot's config: not east");
  const mixed = await planFor({ ...account, shards: { east: { ...config.shards.east, w2: config.shards.west.w2 } } });
  expect(findings(mixed, 'fail')).toMatch(/w2 A member of east: west/);
  expect(await world.ask('status events')).toMatch(/sharded cluster[\s\S]*🟢 w1 \(primary\): shard west/);

  const run = await (await world.request('compact events')).reaches('awaiting-approval');
  expect(run.text).toMatch(/1. Compact e2\n2. Compact w2\n3. Step e1 down[\s\S]*5. Step w1 down/);
  await expectCompacted(members, run, ['e1', 'w1']);
  expect(await writer.missingOn(mongos.client)).toEqual([]);
  expect(await mongos.client.db('app').collection('events').countDocuments()).toBe(800);
});

test('what cannot be compacted is refused, with the cause', async () => {
  const set = await MongoSet.start(lab, {
    members: { m1: {}, m2: { priority: 0 }, arbiter: { arbiterOnly: true } },
    oplogMegabytes: 20,
  });
  await bloat(set.client, set.members.slice(0, 2));
  expect(findings(await planFor(set.config), 'fail')).toMatch(/m2 Oplog window: .*minOplogWindow/);

  const config = { ...set.config, minOplogWindow: '1s' };
  await expect
    .poll(async () => {
      await set.client.db('app').collection('ticks').insertOne({});
      return findings(await planFor(config), 'fail');
    })
    .toBe('');
  const plan = await planFor(config);
  expect(plan.steps.map(({ title }) => title)).toEqual(['Compact m2']);
  expect(findings(plan, 'warn')).toMatch(/m1 Another member can take over[\s\S]*m2 Majority writes can do without it/);
  expect(findings(await planFor(config, { member: 'm1' }), 'fail')).toContain('m1 is not compacted');
  expect(findings(await planFor(config, { db: 'App' }), 'fail')).toContain('Did you mean app?');
  expect(findings(await planFor(config, { db: 'app', collection: 'evnts' }), 'fail')).toContain('Did you mean events?');
  expect((await planFor(config, { 'min-reclaim': '1 GB' })).steps).toEqual([]);

  const wrong = await planFor({ ...config, password: 'not-the-password' });
  expect(findings(wrong, 'fail')).toContain('Authentication failed');
  expect(JSON.stringify(wrong)).not.toContain('not-the-password');

  const privileges = [{ resource: { db: '', collection: '' }, actions: ['compact'] }];
  await set.member('m1').admin({ revokePrivilegesFromRole: 'dbabot', privileges, writeConcern: { w: 2 } });
  expect(findings(await planFor(config), 'fail')).toContain('m2 May compact: none on app.events');

  await set.member('m2').process.kill();
  await expect
    .poll(async () => findings(await planFor(config, { without: 'm2' }), 'fail'))
    .toContain('need 2 members, and only 1 can answer');
});

test('a plan over 5,000 collections fits Slack and Temporal, and its whole list is attached', async () => {
  const set = await MongoSet.start(lab, { members: { m1: {}, m2: {} } });
  const clustered = { clusteredIndex: { key: { _id: 1 }, unique: true }, writeConcern: { w: 1 } };
  await bloat(set.client, set.members);
  const creating = Array.from({ length: 10 }, async (_, tenant) => {
    for (let n = 0; n < 500; n++)
      await set.client.db(`tenant${tenant}`).createCollection(`${'a-long-name-'.repeat(8)}${n}`, clustered);
  });
  await Promise.all([...creating, manage(set.config)]);
  await set.client
    .db('app')
    .collection('ticks')
    .insertOne({}, { writeConcern: { w: 2 } });

  const run = await (await world.request('compact events member=m2')).reaches('awaiting-approval');
  await expect.poll(() => run.files).toHaveLength(1);
  expect(run.files[0].content.length).toBeGreaterThan(2 * MAX_PLAN_BYTES);
  expect(parse(run.files[0].content, { bom: true, columns: true })).toHaveLength(5002);
  expect(run.text).not.toContain('too long for one message');
  await expectCompacted([set.member('m2')], run, []);
  expect((await (await world.handleOf(run)).describe()).historySize).toBeLessThan(MAX_PLAN_BYTES);
});
