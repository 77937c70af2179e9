import { count } from '../../../adapters/units.js';
import { defineRunbook } from '../../kit/define.js';
import { param } from '../../kit/parameters.js';
import type { Call } from '../../kit/plan.js';
import { harmless } from '../../kit/steps.js';
import { mysql } from '../lib/engine.js';
import { cover, refetch, skip, startThreads } from './actions.js';
import type { Remedy } from './diagnose.js';
import { type Repair, survey } from './survey.js';

const RISKS: Record<Remedy['kind'], string> = {
  cover: 'The empty transactions reach every replica.',
  skip: 'Its own binary log will not have the skipped rows. Something wrote them outside replication, so run verify-data afterwards.',
  refetch: 'It fetches again all that it has not applied.',
  start: 'If someone stopped it on purpose, that ends.',
};

export const repairReplica = defineRunbook({
  name: 'repair-replica',
  engine: mysql,
  urgent: true,
  causes: ['replication', 'lag', 'errant-gtids'],
  summary: 'Find out why a replica has stopped or is errant, and do the least that mends it.',
  example: 'member=db2',
  params: { member: param.member('The replica.') },
  survey,
  title: ({ member }, { name }) => `Repair ${member} in ${name}`,
  describe: (repair, { member }) => ({
    effects: repair.findings,
    confirm: repair.remedies.map((remedy) => `${callFor(remedy, member, repair).title}.`).join(' '),
    risk: repair.remedies.flatMap(({ kind }, index) => (kind === 'start' && index > 0 ? [] : RISKS[kind])).join(' '),
    reversal: 'None. No row is changed, and no data is erased.',
  }),
  steps: (repair, { member }) =>
    repair.remedies.map((remedy) =>
      harmless(
        callFor(remedy, member, repair),
        remedy.kind === 'start'
          ? { cancelLeaves: `Threads that ${member} has started go on.`, stands: true }
          : { checkpoint: true },
      ),
    ),
  actions: [cover, skip, refetch, startThreads],
});

function callFor(remedy: Remedy, member: string, { primary, delaySeconds }: Repair): Call {
  switch (remedy.kind) {
    case 'cover': {
      const { gtids } = remedy;
      return cover.call(
        `Commit ${count(gtids.length, 'empty transaction')} with the errant GTIDs on ${primary}`,
        [primary],
        { primary, gtids },
      );
    }
    case 'skip':
      return skip.call(`Compare the rows again, and skip ${remedy.gtid} on ${member}`, [member], {
        member,
        primary,
        gtid: remedy.gtid,
      });
    case 'refetch':
      return refetch.call(`Discard the relay log of ${member}`, [member], { member, primary, delaySeconds });
    case 'start':
      return startThreads.call(`Start replication on ${member}, and watch it`, [member], { member, primary });
  }
}
