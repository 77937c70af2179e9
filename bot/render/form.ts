import type { InputBlock, KnownBlock, ModalView, PlainTextElement, PlainTextOption, StaticSelect } from '@slack/types';
import { describeParameters, type ParameterInfo } from '../../runbooks/kit/parameters.js';
import type { Runbook } from '../../runbooks/kit/runbook.js';
import { paramsFor } from '../../runbooks/kit/runbook.js';
import { namesOf } from '../../runbooks/kit/words.js';
import { labelOf } from '../../runbooks/labels.js';
import type { Report } from '../../runbooks/reports/types.js';
import { namesFor } from '../../runbooks/resolve.js';
import type { ClusterPolicy } from '../../workflows/policy/rules.js';
import { context, escapeEntities, sections, shorten } from './blocks.js';
import { describePolicy } from './lists.js';

export const FORM = 'request';
/** The action ID of the two menus that decide what else the form holds. */
export const CHOOSE = 'choose';
const VALUE = 'value';

/** Slack's limit on a menu's options, and on those of each of its groups. */
const MENU_LENGTH = 100;
const LONGEST_VALUE = 1000;

/** What a form was drawn for. Slack keeps it with the form. */
export interface FormState {
  channel: string;
  runbook?: string;
  cluster?: string;
}

export interface FormContent {
  channel: string;
  runbooks: Runbook[];
  runbook?: Runbook;
  /** Those on which the person may ask for this runbook. */
  clusters?: ClusterPolicy[];
  cluster?: ClusterPolicy;
  /** As they are now, as far as that is known. */
  members?: Report['members'];
}

/** Slack keeps a field's value for as long as its ID stays, so the ID names all that the value depends on. */
export const fieldId = (name: string, { runbook, cluster }: Omit<FormState, 'channel'>): string =>
  name === 'runbook' ? name : [name, runbook, name !== 'cluster' && cluster].filter(Boolean).join(' ');

const plain = (words: string, limit = 2000): PlainTextElement => ({
  type: 'plain_text',
  text: shorten(escapeEntities(words), limit),
  emoji: false,
});

const optionFor = (value: string): PlainTextOption => ({ text: plain(value, 75), value });

function optionForMember(name: string, members: Report['members']): PlainTextOption {
  const { role, healthy } = members.find((member) => member.name === name) ?? {};
  const state = role === 'unknown' ? 'does not answer' : `${role}, ${healthy ? 'healthy' : 'in trouble'}`;
  return { text: plain(role ? `${name} (${state})` : name, 75), value: name };
}

function optionsFor(values: string[], toOption = optionFor): Pick<StaticSelect, 'options' | 'option_groups'> {
  if (values.length <= MENU_LENGTH) return { options: values.map(toOption) };
  const groups = Array.from({ length: Math.ceil(values.length / MENU_LENGTH) }, (_, index) =>
    values.slice(index * MENU_LENGTH, (index + 1) * MENU_LENGTH),
  );
  return {
    option_groups: groups.map((group) => ({ label: plain(`From ${group[0]}`, 75), options: group.map(toOption) })),
  };
}

function elementFor(
  { kind, choices, proxies }: Omit<ParameterInfo, 'description'>,
  cluster: ClusterPolicy,
  known: Report['members'] = [],
): InputBlock['element'] {
  const members = optionsFor(namesFor({ proxies }, cluster), (name) => optionForMember(name, known));
  if (choices) return { type: 'static_select', action_id: VALUE, ...optionsFor(choices) };
  if (kind === 'member') return { type: 'static_select', action_id: VALUE, ...members };
  if (kind === 'members') return { type: 'multi_static_select', action_id: VALUE, ...members };
  if (kind === 'yes|no') return { type: 'static_select', action_id: VALUE, ...optionsFor(['yes', 'no']) };
  return { type: 'plain_text_input', action_id: VALUE, max_length: LONGEST_VALUE };
}

export function renderForm({ channel, runbooks, runbook, clusters = [], cluster, members }: FormContent): ModalView {
  const state: FormState = { channel, runbook: runbook?.name, cluster: cluster?.name };
  const field = (
    name: string,
    hint: string | undefined,
    required: boolean,
    element: InputBlock['element'],
  ): InputBlock => ({
    type: 'input',
    block_id: fieldId(name, state),
    label: plain(labelOf(name, !runbook?.file)),
    hint: hint === undefined ? undefined : plain(hint),
    optional: !required,
    element,
  });
  const choice = (name: string, values: string[], chosen?: string, hint?: string): InputBlock => ({
    ...field(name, hint, true, {
      type: 'static_select',
      action_id: CHOOSE,
      ...optionsFor(values),
      initial_option: chosen === undefined ? undefined : optionFor(chosen),
    }),
    dispatch_action: true,
  });

  const blocks: KnownBlock[] = [choice('runbook', namesOf(runbooks), runbook?.name, runbook?.summary)];
  if (runbook && clusters.length === 0)
    blocks.push(
      ...sections([
        `You are an operator of no ${runbook.engine ?? 'suitable'} cluster. Roles are set in dbabot's config.`,
      ]),
    );
  if (clusters.length > 0) blocks.push(choice('cluster', namesOf(clusters).sort(), cluster?.name));
  if (runbook && cluster) {
    const policy = describePolicy(cluster);
    const later = 'In your own time zone. Leave it empty to start as soon as it is approved.';
    blocks.push(
      ...(policy.length > 0 ? [context(`Policy: ${policy.join(' · ')}`)] : []),
      ...describeParameters(paramsFor(runbook, cluster))
        // Slack takes no menu without an option.
        .filter((info) => namesFor(info, cluster).length > 0)
        .map(({ name, description, required, ...info }) =>
          field(name, description, required, elementFor(info, cluster, members)),
        ),
      field(
        'reason',
        'Why, for the approver and the audit trail.',
        cluster.requireReason,
        elementFor({ kind: 'name' }, cluster),
      ),
      ...(runbook.urgent ? [] : [field('at', later, false, { type: 'datetimepicker', action_id: VALUE })]),
    );
  }
  return {
    type: 'modal',
    callback_id: FORM,
    private_metadata: JSON.stringify(state),
    title: plain('Run a procedure'),
    submit: plain(cluster?.approvals === 0 ? 'Run it' : 'Post the plan'),
    blocks,
  };
}

/** Lies over the form, so that after a refusal Slack's back arrow leads to what was filled in. */
export const renderAnswer = (id: string, blocks: KnownBlock[]): ModalView => ({
  type: 'modal',
  external_id: id,
  title: plain('Run a procedure'),
  close: plain('Close'),
  clear_on_close: true,
  blocks,
});
