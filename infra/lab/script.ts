/** The scripted demo. It believes the servers, not the cards. */
import { count, formatDuration, formatSize } from '../../adapters/units.js';
import { toPlainText } from '../../bot/render/plain-text.js';
import { pollUntil } from '../../runbooks/kit/wait.js';
import { isFinal, type RunState } from '../../workflows/contract/run.js';
import type { MongoSet } from './mongo-set.js';
import { fileSize, type MongoWriter } from './mongo-workload.js';
import type { MysqlSet } from './mysql-set.js';
import { buttonsOf, type LocalSlack } from './slack/local-slack.js';
import { displayName, type Message, USERS } from './slack/workspace.js';
import type { Writer } from './writer.js';

const WAIT_LIMIT_MS = 120_000;

const stateOf = (message?: Message): RunState => (message?.metadata?.event_payload.state as RunState) ?? 'planning';

const gateOf = (message?: Message): string | undefined => buttonsOf(message?.blocks ?? [])[0]?.value;

function print({ blocks }: Message): void {
  console.log(toPlainText(blocks, displayName).replace(/^/gm, '  │ '));
}

async function awaitThat(what: string, holds: () => boolean): Promise<void> {
  if (!(await pollUntil(async () => holds(), WAIT_LIMIT_MS)))
    throw new Error(`The demo failed: it waited in vain for ${what}.`);
}

class Script {
  constructor(private readonly slack: LocalSlack) {}

  async ask(typed: string): Promise<void> {
    const { replies } = await this.type(typed);
    await awaitThat(`an answer to ${typed}`, () => replies.length > 0);
    replies.forEach(print);
  }

  /** Approves every gate, and fails unless the run succeeds. */
  async run(typed: string): Promise<void> {
    const { messages } = this.slack.workspace;
    const earlier = messages.length;
    const card = (): Message | undefined => messages.slice(earlier).find(({ metadata }) => metadata);
    const resting = (): boolean =>
      isFinal(stateOf(card())) || ['awaiting-approval', 'needs-attention'].includes(stateOf(card()));
    await this.type(typed);
    for (let approved: string | undefined = ''; ; ) {
      await awaitThat('the card', () => resting() && gateOf(card()) !== approved);
      const current = card() as Message;
      print(current);
      if (stateOf(current) === 'succeeded') return;
      if (stateOf(current) !== 'awaiting-approval') throw new Error(`The demo failed: the run is ${stateOf(current)}.`);
      console.log(`\n${USERS.approver.realName} presses Approve`);
      approved = gateOf(current);
      await this.slack.press(USERS.approver, current, 'approve');
    }
  }

  private type(typed: string): ReturnType<LocalSlack['command']> {
    console.log(`\n${USERS.operator.realName} types ${typed}`);
    return this.slack.command(USERS.operator, typed);
  }
}

export async function playMysql(slack: LocalSlack, set: MysqlSet, writer: Writer): Promise<void> {
  const script = new Script(slack);
  await script.ask('/dba status orders');
  const since = performance.now();
  await script.run('/dba switchover orders to=db2 reason="kernel patch on db1"');
  const longestWaitMs = writer.longestGapMs(since);
  await script.run('/dba resize-buffer-pool orders size=256M');
  await script.run('/dba alter-table orders table=shop.orders change="ADD INDEX by_n (n)"');
  console.log('\nSomeone stops replication on db3 and writes to it by mistake');
  await set
    .member('db3')
    .sql('STOP REPLICA; SET GLOBAL super_read_only = OFF; CREATE TABLE shop.stray (id INT PRIMARY KEY)');
  await script.run('/dba rebuild-replica orders member=db3');

  await awaitThat('a write on db2', () => writer.acknowledged.at(-1)?.member === 'db2');
  await writer.stop();
  await set.awaitInStep(set.member('db2'));
  for (const member of set.members) {
    const missing = await writer.missingOn(member);
    if (missing.length > 0)
      throw new Error(`The demo failed: ${member.name} lacks ${count(missing.length, 'acknowledged write')}.`);
    const writable = (await member.value<number>('@@read_only')) === 0;
    if (writable !== (member.name === 'db2')) throw new Error(`The demo failed: ${member.name} has the wrong role.`);
    if ((await member.sql("SHOW TABLES FROM shop LIKE 'stray'")).length > 0)
      throw new Error(`The demo failed: ${member.name} has diverged.`);
    if ((await member.sql("SHOW INDEX FROM shop.orders WHERE key_name = 'by_n'")).length === 0)
      throw new Error(`The demo failed: ${member.name} lacks the new index.`);
    const poolSize = await member.value<number>('@@innodb_buffer_pool_size');
    if (poolSize !== 256 * 1024 ** 2) throw new Error(`The demo failed: the pool of ${member.name} was not resized.`);
  }
  console.log(
    `\nChecked on the servers: db2 alone is writable, and every member has its new pool, the new index and all ${count(writer.acknowledged.length, 'acknowledged write')}.` +
      `\nThe application's longest wait for a write during the switchover was ${formatDuration(longestWaitMs)}.`,
  );
}

export async function playMongo(slack: LocalSlack, set: MongoSet, writer: MongoWriter): Promise<void> {
  const script = new Script(slack);
  const before = await Promise.all(set.members.map((member) => fileSize(member)));
  await script.ask('/dba status events');
  await script.run('/dba compact events');
  await script.ask('/dba audit');

  await writer.stop();
  const missing = await writer.missingOn(set.client);
  if (missing.length > 0)
    throw new Error(`The demo failed: events lacks ${count(missing.length, 'acknowledged write')}.`);
  const changes = await Promise.all(
    set.members.map(async (member, index) => {
      const [was = 0, is] = [before[index], await fileSize(member)];
      if (is > was / 2) throw new Error(`The demo failed: the file on ${member.name} did not shrink.`);
      return `${member.name} ${formatSize(was)} → ${formatSize(is)}`;
    }),
  );
  console.log(
    `\nChecked on the servers: events has all ${count(writer.acknowledged.length, 'acknowledged write')}, and its files shrank: ${changes.join(', ')}.`,
  );
}
