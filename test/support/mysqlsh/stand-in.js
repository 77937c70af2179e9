#!/usr/bin/env node
// Stands in for mysqlsh, which no registry has. It changes real servers in the order that Shell 8.4 was seen to, takes
// the same global locks, refuses the same things, and repairs nothing when it is run again.
import { CREATE_SCHEMA, readInstances, SCHEMA, writeView } from './metadata.js';
import { connect, disconnect, makeAccount, origin, point, refuseErrant, say, synchronise } from './session.js';

const [, operation, target, ...flags] = process.argv.slice(process.argv.indexOf('--') + 1);
const options = Object.fromEntries(flags.map((flag) => flag.slice(2).split('=')));
const OPEN = 'SET PERSIST super_read_only = OFF; SET GLOBAL read_only = OFF';
const FENCE = 'SET PERSIST super_read_only = ON';

const withRole = (instances, address, role) =>
  instances.map((it) => {
    if (it.address === address) return { ...it, role };
    return role === 'PRIMARY' && it.role ? { ...it, role: 'SECONDARY' } : it;
  });

async function register(primary, instance, cluster) {
  const row = [cluster, await instance.value('@@server_uuid'), instance.address];
  await primary.sql(`INSERT INTO ${SCHEMA}.instances (cluster_id, mysql_server_uuid, address) VALUES (?)`, [row]);
}

async function requireSuitable(instance) {
  if ((await instance.value('@@gtid_mode')) !== 'ON' || (await instance.value('@@server_id')) === 1)
    throw new Error('Instance check failed');
  if (await instance.channel()) throw new Error('Unexpected replication channel');
}

async function openSet() {
  const instances = await readInstances(await connect(origin));
  const primary = await connect(instances.find(({ role }) => role === 'PRIMARY').address);
  if (await primary.channel()) throw new Error(`Replication or configuration errors at ${primary.address}`);
  return { instances: await readInstances(primary), primary };
}

async function attach(primary, replica) {
  if (options.recoveryMethod !== 'incremental') throw new Error('The stand-in knows only recoveryMethod=incremental');
  await refuseErrant(replica, primary);
  await replica.sql(FENCE);
  await point(replica, primary, await makeAccount(primary, replica));
  await synchronise(replica, primary);
}

const operations = {
  async 'create-replica-set'() {
    const primary = await connect(origin);
    await requireSuitable(primary);
    await primary.sql(`DROP DATABASE IF EXISTS ${SCHEMA}; ${CREATE_SCHEMA}`);
    await register(primary, primary, crypto.randomUUID());
    await writeView(primary, withRole(await readInstances(primary), origin, 'PRIMARY'));
  },

  async 'add-instance'() {
    const { instances, primary } = await openSet();
    if (instances.some(({ address }) => address === target))
      throw new Error(`${target} is already a member of this replicaset.`);
    const replica = await connect(target);
    await requireSuitable(replica);
    await attach(primary, replica);
    await register(primary, replica, instances[0].cluster);
    await writeView(primary, withRole(await readInstances(primary), target, 'SECONDARY'));
    await synchronise(replica, primary);
  },

  async 'rejoin-instance'() {
    const { instances, primary } = await openSet();
    if (!instances.some(({ address }) => address === target))
      throw new Error(`${target} does not belong to the replicaset`);
    await attach(primary, await connect(target));
    await writeView(primary, withRole(instances, target, 'SECONDARY'));
  },

  async 'remove-instance'() {
    const { instances, primary } = await openSet();
    if (primary.address === target) throw new Error('PRIMARY instance cannot be removed from the replicaset.');
    const tolerate = (error) => (options.force ? undefined : Promise.reject(error));
    const replica = await connect(target).catch(tolerate);
    await writeView(primary, withRole(instances, target, null));
    await primary.sql(`DELETE FROM ${SCHEMA}.instances WHERE address = ?`, [target]);
    if (replica) await synchronise(replica, primary, 2).catch(tolerate);
    await replica?.sql('STOP REPLICA; RESET REPLICA ALL');
  },

  async 'set-primary-instance'() {
    const recorded = await readInstances(await connect(origin));
    if (recorded.some(({ address, role }) => address === target && role === 'PRIMARY'))
      return say(`Target instance ${target} is already the PRIMARY.`);
    const { instances, primary } = await openSet();
    const replicas = await Promise.all(
      instances.filter(({ role }) => role === 'SECONDARY').map(({ address }) => connect(address)),
    );
    const next = replicas.find(({ address }) => address === target);
    const all = (work) => Promise.all(replicas.map(work));
    const timeout = Number(options.timeout ?? 10);
    await all((replica) => refuseErrant(replica, primary));
    await say(`* Synchronizing transaction backlog at ${target}`);
    await synchronise(next, primary, timeout);
    await say('* Updating metadata');
    const account = await makeAccount(primary, primary);
    const revert = await writeView(primary, withRole(instances, target, 'PRIMARY'));
    // Each member stays locked until Shell ends, the new primary too.
    const [locker, ...lockers] = await Promise.all([primary, ...replicas].map(({ address }) => connect(address)));
    try {
      await say('* Acquiring locks in ReplicaSet instances');
      await all((replica) => synchronise(replica, primary, timeout));
      await say('** Acquiring global lock at PRIMARY');
      await locker.sql(`FLUSH TABLES WITH READ LOCK; ${FENCE}`);
      await say('** Acquiring global lock at SECONDARIES');
      await all((replica) => synchronise(replica, primary, timeout));
      await Promise.all(lockers.map((each) => each.sql('FLUSH TABLES WITH READ LOCK')));
    } catch (error) {
      await say('NOTE: Reverting metadata changes');
      // It undoes neither the fence nor a lock that a killed flush has kept, so this may fail, or wait for ever.
      await revert().catch(({ message }) =>
        say(`WARNING: Failed to revert metadata changes on the PRIMARY: ${message}`),
      );
      throw error;
    }
    await say('* Updating replication topology');
    await next.sql('STOP REPLICA');
    await point(primary, next, account);
    await next.sql(OPEN);
    for (const other of replicas.filter((replica) => replica !== next)) await point(other, next);
    await next.sql('RESET REPLICA ALL');
    await say(`${target} was promoted to PRIMARY.`);
  },

  async 'force-primary-instance'() {
    const instances = await readInstances(await connect(origin));
    const old = instances.find(({ role }) => role === 'PRIMARY');
    if (await connect(old.address).then(Boolean, () => false)) throw new Error('PRIMARY still available');
    const tolerate = (error) => (options.invalidateErrorInstances ? undefined : Promise.reject(error));
    const secondaries = instances.filter(({ role }) => role === 'SECONDARY');
    let replicas = (await Promise.all(secondaries.map(({ address }) => connect(address).catch(tolerate)))).filter(
      Boolean,
    );
    const next = replicas.find(({ address }) => address === target);
    await say('* Waiting for all received transactions to be applied');
    for (const replica of replicas) {
      const received = (await replica.channel())?.Retrieved_Gtid_Set ?? '';
      if (await replica.value('WAIT_FOR_EXECUTED_GTID_SET(?, 60)', [received])) {
        await tolerate(new Error('1 instance(s) failed to apply retrieved transactions'));
        await say(`NOTE: ${replica.address} will be invalidated`);
        replicas = replicas.filter((other) => other !== replica);
      } else if (
        await next.value('GTID_SUBTRACT(?, CONCAT_WS(",", @@gtid_executed, ?))', [
          received,
          (await next.channel()).Retrieved_Gtid_Set,
        ])
      )
        throw new Error('Target instance is behind others');
    }
    await say(`* Promoting ${target} to a PRIMARY...`);
    await next.sql(`STOP REPLICA; RESET REPLICA ALL; ${OPEN}`);
    await say('* Updating metadata...');
    const staying = instances.filter(({ address }) => replicas.some((replica) => replica.address === address));
    await writeView(next, withRole(staying, target, 'PRIMARY'), { forced: true });
    for (const other of replicas.filter((replica) => replica !== next)) await point(other, next);
    await say('Failover finished successfully.');
  },
};

try {
  await operations[operation]();
} catch (error) {
  console.error(`ERROR: ${error.message}`);
  process.exitCode = 1;
}
await disconnect();
