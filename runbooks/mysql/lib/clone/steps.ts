import type { CloneSettings } from '../../../../adapters/mysql/clone.js';
import type { Snapshot } from '../../../../adapters/mysql/snapshot.js';
import type { Step } from '../../../kit/plan.js';
import type { Steps } from '../../../kit/steps.js';
import { installPlugin, putBack, restoreCloneSettings, takeOut } from './actions.js';
import { clone } from './clone.js';
import type { Side } from './judge.js';
import type { Copy } from './survey.js';

export const pluginStep = ({ name, fenced, traits }: Side): Step | false =>
  !traits.plugins.includes('clone') && {
    ...installPlugin.call(`Install the clone plugin on ${name}`, [name], { member: name, fenced }),
    undo: 'not-needed',
    stands: true,
  };

export function takeOutStep({ name, channels }: Snapshot): Step {
  const threads = {
    member: name,
    receivers: channels.filter(({ receiver }) => receiver !== 'stopped').map((each) => each.name),
    appliers: channels.filter(({ applier }) => applier === 'running').map((each) => each.name),
  };
  if (channels.length === 0)
    return { ...takeOut.call(`Fence ${name}`, [name], { member: name }), undo: 'not-needed', stands: true };
  return {
    ...takeOut.call(`Fence ${name} and stop its replication`, [name], { member: name }),
    undo: putBack.call(`Start replication on ${name} again`, [name], threads),
  };
}

export function wipeSteps(
  { member, donor, primary, previousClone, lookedAt }: Copy,
  settings: CloneSettings,
  backup?: string,
): Steps {
  const from = backup ? `backup ${backup}` : donor.name;
  const { name, uuid, errant } = member;
  const args = {
    member: name,
    primary: primary.name,
    uuid,
    donor: from,
    backup,
    errant: String(errant),
    previousClone,
    lookedAt,
    settings,
  };
  return [
    takeOutStep(member),
    {
      ...clone.call(`Wipe ${name} and clone ${from} onto it`, [name], args),
      undo: 'point-of-no-return',
      cancelLeaves: `The clone is killed, which leaves ${name} empty and read-only. The run then waits for Retry or Abandon.`,
    },
  ];
}

export const cloneCleanUp = ({ member: { name, traits } }: Copy): Step => ({
  ...restoreCloneSettings.call(`Put the clone settings of ${name} back`, [name], {
    member: name,
    settings: traits.settings,
  }),
  undo: 'not-needed',
});
