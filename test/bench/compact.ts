import { cp, rm } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { $ } from 'zx/core';
import { MongoSet } from '../../infra/lab/mongo-set.js';
import { bloat, fileSize } from '../../infra/lab/mongo-workload.js';
import { pollUntil } from '../../runbooks/kit/wait.js';
import { median, show, target } from './report.js';
import { READING_MS, startStage } from './stage.js';

const ROUNDS = 7;
/** About 1 GB on disk. */
const DOCUMENTS = 90_000;

async function bareCompact(set) {
  const primary = await set.primary();
  const compact = (member) => member.client.db('app').command({ compact: 'events' });
  for (const secondary of set.members.filter((member) => member !== primary)) await compact(secondary);
  await primary.admin({ replSetStepDown: 600 });
  await pollUntil(async () => (await primary.admin({ hello: 1 })).primary !== undefined, 60_000);
  await compact(primary);
  await primary.admin({ replSetFreeze: 0 });
}

/** Every round starts from the same files. */
async function copyWhileStopped(set, fromAndTo) {
  for (const member of set.members) await member.admin({ fsync: 1 });
  await Promise.all(set.members.map((member) => member.stop()));
  for (const [from, to] of set.members.map(({ dataFolder }) => fromAndTo(dataFolder))) {
    await rm(to, { recursive: true, force: true });
    await cp(from, to, { recursive: true });
  }
  await $`sync`;
  await Promise.all(set.members.map((member) => member.launch()));
  await set.awaitHealthy();
  await (await set.primary()).client
    .db('app')
    .collection('ticks')
    .insertOne({}, { writeConcern: { w: 3 } });
}

export async function benchCompact(lab) {
  const set = await MongoSet.start(lab, { oplogMegabytes: 3000 });
  await bloat(set.client, set.members, { documents: DOCUMENTS, share: 0.5 });
  await copyWhileStopped(set, (data) => [data, `${data}-saved`]);
  const stage = await startStage(lab, { events: { ...set.config, minOplogWindow: '1s' } });
  const sizes = () => Promise.all(set.members.map((member) => fileSize(member)));
  const times = { bare: [], dbabot: [], steps: [] };
  const files = { before: [], bare: [], dbabot: [] };

  async function round(name, timed) {
    await copyWhileStopped(set, (data) => [`${data}-saved`, data]);
    const before = await sizes();
    times[name].push(await timed());
    const after = await sizes();
    if (after.some((bytes, index) => bytes > before[index] * 0.6)) throw new Error(`Not compacted: ${after}`);
    files.before.push(...before);
    files[name].push(...after);
  }

  for (let done = 0; done < ROUNDS; done++) {
    await round('bare', async () => {
      await sleep(READING_MS);
      const began = performance.now();
      await bareCompact(set);
      return performance.now() - began;
    });
    await round('dbabot', async () => {
      const { card } = await stage.request('compact events');
      const secondaries = await stage.approve(card, 'awaiting-approval');
      const primary = await stage.approve(secondaries.card);
      times.steps.push(await stage.timeInSteps(card));
      return secondaries.ms + primary.ms;
    });
  }

  const [before, bare, dbabot] = Object.values(files).map((all) => Math.round(median(all) / 1024 ** 2));
  console.log(`Compact of ${before} MB on each of 3 members, ${ROUNDS} interleaved rounds`);
  console.log(`  Left on disk: ${bare} MB by bare commands, ${dbabot} MB by dbabot`);
  show('Bare commands', times.bare);
  show('dbabot, Approve to second gate plus Approve to receipt', times.dbabot);
  show('Of which inside its steps', times.steps);
  target('Compact against bare commands', median(times.dbabot) / median(times.bare), 1.2, 'times');
}
