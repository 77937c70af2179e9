import type { Readers } from '../../../../adapters/mysql/connection.js';
import { readEvents } from '../../../../adapters/mysql/events.js';
import { nameOfTable } from '../../../../adapters/mysql/schema/indexes.js';
import { readTableFiles, readTableState } from '../../../../adapters/mysql/schema/table-state.js';
import { anyFailed, must, probed, should } from '../../../kit/checks.js';
import type { Check, Recheck } from '../../../kit/plan.js';
import { list, some } from '../../../kit/words.js';
import { checkDataAccount, TO_ALTER_REPLICAS, withDataReaders } from '../../lib/data-account.js';
import type { Standing } from '../../lib/ddl/survey.js';
import { membersAmong } from '../../lib/proxysql/views.js';
import { eventName } from '../../lib/switchover/live-checks.js';
import { type Switchover, surveySwitchover, switchoverProbe } from '../../lib/switchover/survey.js';
import { surveyTraffic } from '../../lib/traffic.js';
import type { Situation } from '../methods.js';
import type { Params } from '../params.js';

export interface Turn {
  member: string;
  ids: string[];
  /** It has super_read_only on, or will have when its turn comes. */
  fenced: boolean;
}

export interface Rolling {
  /** Of the members that lack the change. */
  turns: Turn[];
  /** Set if the primary is among them. */
  handOver?: { switchover: Switchover; recheck: Recheck };
  leftOut: string[];
}

export async function surveyRolling(
  situation: Situation,
  { to, without, 'max-pause': maxPause }: Params,
  { destination: { primary, members } }: Standing,
  readers: Readers,
): Promise<{ checks: Check[]; rolling?: Rolling }> {
  const [{ cluster }, { before, after }] = [readers, situation];
  const [turns, leftOut] = [[] as Turn[], membersAmong(without, cluster)];
  const checks = [...(await checkDataAccount(cluster, primary.name, TO_ALTER_REPLICAS)), warnOfLeftOut(leftOut)];
  for (const { name: member, fenced, writable } of members) {
    const found = await probed('Can be changed on its own', member, () =>
      withDataReaders(cluster, async (data) => {
        const reader = await data.of(member);
        const [{ digest }, { ids }] = [
          await readTableState(reader, situation),
          await readTableFiles(reader, situation),
        ];
        if (digest === before.digest) turns.push({ member, ids, fenced: fenced || writable });
        const known = must(
          'It has the definition of the others',
          member,
          [before.digest, after.digest].includes(digest),
          {
            problem: "Its definition differs from the others'",
            expected: `the same ${nameOfTable(situation)}`,
            seen: 'another',
            remedy: 'If it is a delayed replica, wait until it has applied the earlier change.',
          },
        );
        return [known, ...(fenced && digest === before.digest ? [await checkNoEvents(member, readers)] : [])];
      }),
    );
    checks.push(...found);
  }
  if (!turns.some(({ member }) => member === primary.name)) {
    checks.push(...(await surveyTraffic(readers, ['drain', 'restore'], { without, primary: primary.name })).checks);
    return { checks, rolling: { turns, leftOut } };
  }

  const handing = { to, without, 'max-pause': maxPause };
  const { found: switchover, facts, ...switching } = await surveySwitchover(handing, readers);
  checks.push(...switching.checks);
  if (switching.unchanged) {
    const finding = { expected: 'a replica', seen: `${to} is the primary`, remedy: 'Name another member with to=.' };
    checks.push(
      must('A member to hand over to', to, false, { problem: 'There is no member to hand over to', ...finding }),
    );
  }
  if (!switchover || anyFailed(checks)) return { checks };
  const recheck = switchoverProbe.expects({ ...handing, to: switchover.candidate.name }, facts);
  return { checks, rolling: { turns, leftOut, handOver: { switchover, recheck } } };
}

const warnOfLeftOut = (leftOut: string[]): Check =>
  should('Every member gets the change', undefined, leftOut.length === 0, {
    problem: 'A member will not get the change',
    expected: 'all, since nothing of it is in the binary log',
    seen: `${list(leftOut)} left out`,
    remedy: 'Run this again once that is back.',
  });

async function checkNoEvents(member: string, readers: Readers): Promise<Check> {
  const enabled = (await readEvents(await readers.of(member))).filter((event) => event.enabled);
  return must('No event would write there', member, enabled.length === 0, {
    problem: 'An event could write there meanwhile',
    expected: 'no enabled event, since super_read_only is off meanwhile',
    seen: some(enabled.map(eventName)),
    remedy: 'Disable them on this replica.',
  });
}
