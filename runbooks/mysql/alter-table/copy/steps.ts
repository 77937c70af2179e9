import type { MysqlCluster } from '../../../../adapters/mysql/cluster.js';
import { nameOfTable } from '../../../../adapters/mysql/schema/indexes.js';
import { PT_OSC } from '../../../../adapters/mysql/schema/pt-osc.js';
import { hookTitle } from '../../../kit/hooks.js';
import { approve, harmless, type Steps } from '../../../kit/steps.js';
import { namesOf } from '../../../kit/words.js';
import { pairsOf } from '../loss.js';
import { LONG_GATE_MS } from '../rolling/steps.js';
import type { Alteration } from '../survey.js';
import { fillByHook, type HookArgs, removeByHook, swapByHook } from './by-hook.js';
import { compareCopy } from './compare.js';
import { fillCopy } from './fill.js';
import { removeLeftovers } from './remove.js';
import { swapCopy } from './swap.js';

export function copySteps({ situation, losses, atSwap }: Alteration, args: HookArgs, cluster: MysqlCluster): Steps {
  const [{ member }, name] = [args, nameOfTable(args)];
  const kept = pairsOf(situation).map(({ old, copied }): [string, string] => [old.name, copied.name]);
  const long = { pausable: true, lengthy: 'restarts' } as const;
  const swap = (situation.byHook ? swapByHook : swapCopy).call('Swap the table and its copy', [member], args);
  const mayLack = losses.some(({ kind }) => kind === 'duplicates');
  return [
    situation.byHook
      ? harmless(fillByHook.call(hookTitle(cluster, 'copyTable', member), [member], args), {
          ...long,
          lengthy: 'resumes',
        })
      : [
          harmless(fillCopy.call(`Copy the rows into the new definition, with ${PT_OSC}`, [member], args), long),
          harmless(compareCopy.call('Compare the copy with the table', [member], { ...args, kept, losses }), long),
        ],
    approve({
      title: `Swap ${name} and its copy`,
      confirm: `The copy becomes ${name}, and the old table is dropped.${losses.some(({ kind }) => kind === 'narrowed') ? ' Values that did not fit stay cut or rounded.' : ''}${mayLack ? ' Of rows that repeat the new key, only one stays, also of those that are written until then.' : ''}`,
      recheck: atSwap,
      openForMs: LONG_GATE_MS,
    }),
    {
      ...swap,
      undo: 'point-of-no-return',
      cancelLeaves: situation.byHook ? undefined : 'The copy is dropped, unless the swap has just been made.',
    },
  ];
}

export function copyCleanUp({ situation, destination }: Alteration, args: HookArgs): Steps {
  const members = namesOf(destination.members);
  const call = situation.byHook
    ? removeByHook.call('Remove the table that is left over (copyTable hook)', members, args)
    : removeLeftovers.call('Drop the triggers, and the table that is left over', members, args);
  return harmless(call, { withoutDeparted: true });
}
