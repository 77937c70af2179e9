import type { Readers } from '../../../adapters/mysql/connection.js';
import type { Snapshot } from '../../../adapters/mysql/snapshot.js';
import { must, should } from '../../kit/checks.js';
import type { Survey } from '../../kit/define.js';
import type { Check } from '../../kit/plan.js';
import { faultsOf, isNeededAcknowledger } from '../lib/clone/judge.js';
import { checkOneSource } from '../lib/joining.js';
import { surveyAround } from '../lib/set/around.js';
import { ROLE_PRIVILEGES } from '../lib/set/read.js';
import type { Replica } from '../lib/set/set.js';
import type { Change } from '../lib/topology/topology.js';

export interface Removal {
  alive: boolean;
  primary: string;
  /** What the topology has to do, beside ending the member's replication. */
  leaving: Change;
}

export async function survey(
  { member: name, without }: { member: string; without?: string[] },
  readers: Readers,
): Promise<Survey<Removal>> {
  const { cluster } = readers;
  const around = await surveyAround(name, readers, {
    never: 'removed',
    privileges: ROLE_PRIVILEGES,
    mayBeDown: true,
    without,
  });
  const { checks, facts, member, set } = around;
  if (!set) return around;
  const { primary, replicas, topology, members: staying } = set;
  const sound = member !== undefined && faultsOf(member, primary).length === 0;
  const leaving = topology.detach({ name, member, sound, primary: primary.name, staying }, cluster);
  const answers = should('Answers', name, member !== undefined, {
    problem: 'It does not answer',
    expected: 'an answer',
    seen: 'none',
    remedy: 'Nothing is changed on it. If it comes back it replicates as before, so remove it again then.',
  });
  const own = member
    ? [checkOneSource(member), checkRelayLog(member, primary), checkSpare(member, primary, replicas)]
    : [];
  const isOut =
    cluster.departed.includes(name) && !leaving.step && (!member || (member.fenced && member.channels.length === 0));
  return {
    checks: [...checks, answers, ...own, ...leaving.checks],
    facts,
    found: { alive: member !== undefined, primary: primary.name, leaving },
    unchanged: isOut && `${name} is out of the set already.`,
  };
}

const checkSpare = (member: Replica, primary: Snapshot, replicas: Replica[]): Check =>
  must(
    'Commits can do without it',
    member.name,
    member.channels[0]?.receiver !== 'running' || !isNeededAcknowledger(member, primary, replicas),
    {
      problem: 'Commits would hang without it',
      expected: 'enough other semi-sync acknowledgers',
      seen: `${primary.name} would wait for acknowledgements that never come`,
      remedy: 'Add a replica first, or turn semi-sync down on the primary.',
    },
  );

function checkRelayLog({ name, errant, executed, writable }: Replica, primary: Snapshot): Check {
  const onlyThere = writable ? undefined : errant?.minus(executed);
  return must('Its relay log can be discarded', name, onlyThere?.isEmpty ?? true, {
    problem: 'Its relay log has the only copy of some writes',
    expected: `nothing in it that ${primary.name} lacks`,
    seen: `it has received ${onlyThere}, and not applied them`,
    remedy: `To keep them on ${name}, run START REPLICA SQL_THREAD there first.`,
  });
}
