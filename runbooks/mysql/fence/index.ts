import { type Readers, readUuid } from '../../../adapters/mysql/connection.js';
import { readPersistedMode, readWriteMode } from '../../../adapters/mysql/write-mode.js';
import { should } from '../../kit/checks.js';
import { defineRunbook, type Survey } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import { harmless } from '../../kit/steps.js';
import { list } from '../../kit/words.js';
import { writableBeside } from '../lib/actions/roles.js';
import { mysql } from '../lib/engine.js';
import { explainUnreadable } from '../lib/set/unreadable.js';
import { fenceMember } from './action.js';

export const fence = defineRunbook({
  name: 'fence',
  engine: mysql,
  urgent: true,
  overtakes: () => true,
  summary: 'Make a member read-only, also after a restart, whatever else is wrong with it.',
  example: 'member=db1',
  params: { member: param.member('The member to make read-only.', { destructive: true }) },
  survey,
  title: ({ member }, { name }) => `Fence ${member} in ${name}`,

  describe({ writers }, { member }) {
    const others = writers.length > 0 ? `${list(writers)} still can.` : 'No other member that answers does.';
    const confirm = `${member} takes no more writes. ${others}`;
    return {
      effects: [confirm, `${member} keeps its data and its replication, and restarts read-only.`],
      confirm,
      risk: 'Sessions that write there are ended if they hold the fence up. If commits there wait for semi-sync, that is turned off.',
      reversal: `None. rejoin-replica makes ${member} a replica, and reopen makes a primary writable again.`,
    };
  },

  steps: ({ writers }, { member }) =>
    harmless(
      fenceMember.call(`Fence ${member} with super_read_only`, [member], { member, hasRival: writers.length > 0 }),
      { stands: true },
    ),
  actions: [fenceMember],
});

/** It asks nothing of the member but that it answers: a second writer is rarely in order otherwise. */
async function survey({ member }: { member: string }, readers: Readers): Promise<Survey<{ writers: string[] }>> {
  try {
    const reader = await readers.of(member);
    const [mode, uuid, writers] = await Promise.all([
      readWriteMode(reader),
      readUuid(reader),
      writableBeside(member, readers),
    ]);
    const spare = should('Another member takes writes', member, !mode.writable || writers.length > 0, {
      problem: 'No member will take writes',
      expected: 'a primary beside it',
      seen: 'no other member that answers is writable',
      remedy: `If ${member} is the primary, ${readers.cluster.name} takes no writes until you run reopen.`,
    });
    return {
      checks: [spare],
      facts: {
        [`${member}: server UUID`]: uuid,
        'it is the only writable member': spare.status === 'pass' ? 'no' : 'yes',
      },
      found: { writers },
      unchanged: mode.fenced && (await readPersistedMode(reader)) === 'fenced' && `${member} is fenced already.`,
    };
  } catch (error) {
    return { checks: [explainUnreadable({ name: member, error }, false)] };
  }
}
