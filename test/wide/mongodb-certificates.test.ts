/** MongoDB with a CAFile demands a certificate of every client, unless it is told not to. */
import { beforeEach, expect, test } from 'vitest';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { foldersOf, MONGODUMP, mongod } from '../../infra/lab/programs.js';
import { backUp, emptyFolders, withFolders } from '../support/data.js';
import { useDirect } from '../support/direct.js';
import { sharedCertificates } from '../support/servers.js';

let set;
const world = useDirect({
  mysql: false,
  async setUp(world) {
    const [{ ca, pem, client }] = await Promise.all([sharedCertificates(), withFolders(world)]);
    set = await MongoSet.start(world.lab, { members: { m1: {} }, tls: { ca, pem, clientPem: client.pem } });
    const roles = ['dbabot', 'dbabot_data'].map((role) => ({ role, db: 'admin' }));
    await set.client.db('$external').command({ createUser: 'CN=dbabot,O=clients', roles });
    await set.client.db('app').collection('events').insertOne({ _id: 1 });
    world.clusters.events = { ...set.config, programs: await foldersOf(MONGODUMP, mongod('8.0')) };
  },
});
beforeEach(() => emptyFolders(world));

const BY_CERTIFICATE = { authMechanism: 'x509', user: undefined, password: undefined };

test.each([
  ['passwords', {}],
  ['certificate', { ...BY_CERTIFICATE, data: undefined }],
  ['both', BY_CERTIFICATE],
])('a set is backed up and restored, logging in with: %s', async (as, changes) => {
  await world.reconfigure({ clusters: { events: { ...world.clusters.events, ...changes } } });
  await backUp(world, 'backup events');
  await (await world.approved(`restore events db=app as=${as}`)).reaches('succeeded');
  expect(await set.client.db(as).collection('events').find().toArray()).toEqual([{ _id: 1 }]);
});

test('without a certificate no member answers', async () => {
  await world.reconfigure({ clusters: { events: { ...world.clusters.events, cert: undefined } } });
  expect(await world.ask('status events')).toContain('Cannot reach m1');
});
