/** It asks nothing of the member but that it answers: a second writer is rarely in order otherwise. */

import { z } from 'zod';
import type { MysqlCluster } from '../../../adapters/mysql/cluster.js';
import { Readers, readUuid } from '../../../adapters/mysql/connection.js';
import { readPersistedMode, readWriteMode } from '../../../adapters/mysql/write-mode.js';
import type { Gate, Plan } from '../../../workflows/contract.js';
import { list, should } from '../../checks.js';
import { requiredMember } from '../../parameters.js';
import type { Findings, Runbook } from '../../runbook.js';
import { refusal } from '../../runbook.js';
import { writableBeside } from '../actions/roles.js';
import { mysqlProbe } from '../define.js';
import { retryGate, sameServers } from '../identity.js';
import { explainUnreadable } from '../topology.js';
import { fenceMember } from './action.js';

const params = z.object({ member: requiredMember('The member to make read-only.') });

interface Found {
  uuid: string;
  fenced: boolean;
  /** The other members that take writes. */
  beside: string[];
}

async function survey({ member }: { member: string }, readers: Readers): Promise<Findings & { found?: Found }> {
  try {
    const reader = await readers.of(member);
    const [mode, uuid, beside] = await Promise.all([
      readWriteMode(reader),
      readUuid(reader),
      writableBeside(member, readers),
    ]);
    const spare = should('Another member takes writes', member, !mode.writable || beside.length > 0, {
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
      found: { uuid, beside, fenced: mode.fenced && (await readPersistedMode(reader)) === 'fenced' },
    };
  } catch (error) {
    return { checks: [explainUnreadable({ name: member, error }, false)], facts: {} };
  }
}

const surveyProbe = mysqlProbe('fence', survey);

export const fence: Runbook<typeof params, MysqlCluster> = {
  name: 'fence',
  engine: 'mysql',
  urgent: true,
  summary: 'Make a member read-only, also after a restart, whatever else is wrong with it.',
  example: 'member=db1',
  params,
  plan,
  actions: [fenceMember],
  probes: [surveyProbe, sameServers],
};

async function plan({ member }: z.output<typeof params>, cluster: MysqlCluster): Promise<Plan> {
  const title = `Fence ${member} in ${cluster.name}`;
  const { checks, facts, found } = await Readers.use(cluster, (readers) => survey({ member }, readers));
  if (!found) return refusal(title, checks);
  if (found.fenced) return { ...refusal(title, checks), effects: [`${member} is fenced already.`] };
  const { uuid, beside } = found;
  const others = beside.length > 0 ? `${list(beside)} still can.` : 'No other member that answers does.';
  const confirm = `${member} takes no more writes. ${others}`;
  const gate: Gate = { title, confirm, probe: surveyProbe.name, args: { member }, facts, onRefusal: 'undo' };
  const fencing = fenceMember.call(`Make ${member} read-only`, [member], { member, hasRival: beside.length > 0 });
  return {
    title,
    effects: [confirm, `${member} keeps its data and its replication, and restarts read-only.`],
    risk: 'Sessions that write there are ended if they hold the fence up. If commits there wait for semi-sync, that is turned off.',
    reversal: `None. rejoin-replica makes ${member} a replica, and reopen makes a primary writable again.`,
    checks,
    steps: [{ ...fencing, undo: 'not-needed', gate }],
    always: [],
    retryGate: retryGate([{ name: member, uuid }]),
  };
}
