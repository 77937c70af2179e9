import { nameOfTable } from '../../../adapters/mysql/schema/indexes.js';
import { ALGORITHMS, alterStatement } from '../../../adapters/mysql/schema/trial.js';
import { defineRunbook } from '../../kit/define.js';
import { approve, harmless, type Steps } from '../../kit/steps.js';
import { list } from '../../kit/words.js';
import { mysql } from '../lib/engine.js';
import { switchoverProbe } from '../lib/switchover/survey.js';
import { alterOnPrimary, verifyTable } from './alter.js';
import { fillByHook, type HookArgs, removeByHook, swapByHook } from './copy/by-hook.js';
import { compareCopy } from './copy/compare.js';
import { fillCopy } from './copy/fill.js';
import { removeLeftovers } from './copy/remove.js';
import { copyCleanUp, copySteps } from './copy/steps.js';
import { swapCopy } from './copy/swap.js';
import { countLosses } from './count.js';
import { describe, describeStart } from './describe.js';
import { type Params, params, refine } from './params.js';
import { tableProbe } from './probe.js';
import { alterOnReplica, fenceReplicas } from './rolling/actions.js';
import { rollingCleanUp, rollingSteps } from './rolling/steps.js';
import { type Alteration, survey } from './survey.js';

export const alterTable = defineRunbook({
  name: 'alter-table',
  engine: mysql,
  causes: ['lag'],
  summary: 'Change the definition of a table by the cheapest safe method, without making queries pile up.',
  example: 'table=shop.orders change="ADD COLUMN note TEXT"',
  params,
  refine,
  survey,
  title: ({ table }, { name }) => `Alter ${nameOfTable(table)} in ${name}`,
  describe,

  steps(alteration, given, cluster) {
    const [{ method, rolling, losses, destination }, args] = [alteration, argsOf(alteration, given)];
    // A replica can spare the scan more easily.
    const counter = destination.paced.replicas[0] ?? args.member;
    return [
      losses.length > 0 && [
        harmless(
          countLosses.call(`Count what would be lost, on ${counter}`, [counter], {
            ...given.table,
            member: counter,
            losses,
          }),
        ),
        approve({
          title: `Accept the loss, and ${method === 'copy' ? 'copy' : 'alter'} ${nameOfTable(args)}`,
          confirm: `Only a backup brings back ${list(losses.map(({ text }) => text))}. ${describeStart(alteration, cluster)}`,
        }),
      ],
      (method === 'instant' || method === 'inplace') && alterStep(args, method),
      rolling && rollingSteps(alteration, rolling, given, args, cluster),
      method === 'copy' && copySteps(alteration, args, cluster),
      verifyStep(alteration, args),
    ];
  },

  cleanUps: (alteration, given) => [
    alteration.rolling && rollingCleanUp(alteration.rolling),
    alteration.method === 'copy' && copyCleanUp(alteration, argsOf(alteration, given)),
  ],
  actions: [
    ...[countLosses, alterOnPrimary, verifyTable, alterOnReplica, fenceReplicas],
    ...[fillCopy, compareCopy, swapCopy, removeLeftovers, fillByHook, swapByHook, removeByHook],
  ],
  probes: [tableProbe, switchoverProbe],
});

const argsOf = ({ destination: { paced }, situation }: Alteration, given: Params): HookArgs => ({
  ...given.table,
  member: paced.primary,
  replicas: paced.replicas,
  change: given.change,
  waitMs: given['lock-wait'],
  before: situation.before.digest,
  after: situation.after.digest,
  ids: situation.files.ids,
});

const alterStep = ({ change, ...args }: HookArgs, method: keyof typeof ALGORITHMS): Steps => ({
  ...alterOnPrimary.call(`Alter ${nameOfTable(args)} on ${args.member}, ${method}`, [args.member], {
    ...args,
    sql: alterStatement(args, ALGORITHMS[method], change),
  }),
  undo: 'point-of-no-return',
  lengthy: 'resumes',
  cancelLeaves: 'The statement is killed, and leaves nothing, unless it has just taken effect.',
});

function verifyStep(
  { method, situation, rolling }: Alteration,
  { db, table, after, member, replicas }: HookArgs,
): Steps {
  const primary = rolling?.handOver?.switchover.candidate.name ?? member;
  const args = { db, table, after, primary, replicas: [member, ...replicas].filter((name) => name !== primary) };
  const isRewritten = method === 'copy' || (method !== 'instant' && situation.inplace?.rebuilds);
  return harmless(
    verifyTable.call(`Verify the definition on ${list([primary, ...args.replicas])}`, [], {
      ...args,
      bytes: isRewritten ? situation.files.bytes : undefined,
    }),
    { cancelLeaves: `${primary} has the change, and the replicas go on applying it.` },
  );
}
