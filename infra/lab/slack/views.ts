/** Forms and the App Home: the Web API methods that show them, and what people do on them. */
import { randomUUID } from 'node:crypto';
import type { HomeView, InputBlock, KnownBlock, ModalView, PlainTextOption } from '@slack/types';
import type { Envelope } from './delivery.js';
import { refuseView } from './limits.js';
import { type Answer, type Arguments, type Methods, TEAM_ID } from './web-api.js';
import { type User, userById, type Workspace } from './workspace.js';

export interface Modal {
  id: string;
  view: ModalView;
  /** By block ID. A menu's are its options' values, and a time is in epoch seconds. */
  values: Record<string, string[]>;
  errors: Record<string, string>;
}

interface Submitted {
  response_action?: 'errors' | 'push';
  errors?: Record<string, string>;
  view?: ModalView;
}

const TRIGGER_LIFE_MS = 3000;

export const inputsOf = ({ blocks }: ModalView): InputBlock[] =>
  (blocks as KnownBlock[]).filter((block) => block.type === 'input');

export function optionsOf({ element }: InputBlock): PlainTextOption[] {
  if (element.type !== 'static_select' && element.type !== 'multi_static_select') return [];
  return element.options ?? element.option_groups?.flatMap(({ options }) => options) ?? [];
}

function stateOf(input: InputBlock, values: string[] = []): object {
  const { type } = input.element;
  const chosen = optionsOf(input).filter(({ value = '' }) => values.includes(value));
  if (type === 'static_select') return { type, selected_option: chosen[0] ?? null };
  if (type === 'multi_static_select') return { type, selected_options: chosen };
  if (type === 'datetimepicker') return { type, selected_date_time: values[0] ? Number(values[0]) : null };
  return { type, value: values[0] || null };
}

export const senderOf = ({ id, name }: User): object => ({
  team: { id: TEAM_ID },
  user: { id, name, username: name, team_id: TEAM_ID },
});

export class Views {
  /** By user. The last of a stack is the one on top. */
  private readonly stacks = new Map<string, Modal[]>();
  private readonly homes = new Map<string, HomeView>();
  private readonly triggers = new Map<string, { user: User; expiresAt: number }>();

  constructor(
    private readonly workspace: Workspace,
    private readonly deliver: (envelope: Envelope) => Promise<unknown>,
    private readonly onMalformed: (problem: string) => void,
  ) {}

  readonly methods: Methods = {
    'views.open': {
      call: (args) =>
        this.withView(args, (view: ModalView) => {
          const trigger = this.triggers.get(args.trigger_id ?? '');
          this.triggers.delete(args.trigger_id ?? '');
          if (!trigger || performance.now() > trigger.expiresAt) return { error: 'expired_trigger_id' };
          this.stacks.set(trigger.user.id, []);
          return { view: { id: this.push(trigger.user, view).id } };
        }),
    },
    'views.update': {
      call: (args) =>
        this.withView(args, (view: ModalView) => {
          const named = ({ id, view: { external_id } }: Modal): boolean =>
            args.view_id ? id === args.view_id : external_id === args.external_id;
          const modal = [...this.stacks.values()].flat().find(named);
          if (!modal) return { error: 'not_found' };
          // As in Slack, a field keeps its value only if its ID stays.
          const kept = Object.entries(modal.values).filter(([id]) =>
            inputsOf(view).some(({ block_id }) => block_id === id),
          );
          Object.assign(modal, { view, values: Object.fromEntries(kept), errors: {} });
          return { view: { id: modal.id } };
        }),
    },
    'views.publish': {
      call: (args) =>
        this.withView(args, (view: HomeView) => {
          if (!userById(args.user_id ?? '')) return { error: 'user_not_found' };
          this.homes.set(args.user_id ?? '', view);
          return {};
        }),
    },
  };

  newTrigger(user: User): string {
    const id = randomUUID();
    this.triggers.set(id, { user, expiresAt: performance.now() + TRIGGER_LIFE_MS });
    return id;
  }

  modalOf({ id }: User): Modal | undefined {
    return this.stacks.get(id)?.at(-1);
  }

  canGoBack({ id }: User): boolean {
    return (this.stacks.get(id)?.length ?? 0) > 1;
  }

  homeOf({ id }: User): HomeView | undefined {
    return this.homes.get(id);
  }

  async openHome(user: User): Promise<void> {
    this.homes.delete(user.id);
    const event = { type: 'app_home_opened', user: user.id, tab: 'home' };
    await this.deliver({
      type: 'events_api',
      payload: { type: 'event_callback', team_id: TEAM_ID, event_id: randomUUID(), event },
    });
  }

  async pressOnHome(user: User, actionId: string): Promise<void> {
    const actions = [{ type: 'button', action_id: actionId }];
    await this.deliver({
      type: 'interactive',
      payload: { type: 'block_actions', ...senderOf(user), view: this.homeOf(user), actions },
    });
  }

  /** Fills in the field that has this label. */
  async fill(user: User, label: string, values: string[]): Promise<void> {
    const modal = this.requireModal(user);
    const input = inputsOf(modal.view).find((block) => block.label.text === label);
    if (!input) throw new Error(`The form has no field ${label}.`);
    const options = optionsOf(input);
    const stranger = values.find((value) => options.length > 0 && !options.some((option) => option.value === value));
    if (stranger !== undefined) throw new Error(`${label} has no option ${stranger}.`);
    modal.values[input.block_id ?? ''] = values;
    if (!input.dispatch_action) return;
    const actions = [{ ...stateOf(input, values), action_id: input.element.action_id, block_id: input.block_id }];
    await this.deliver({
      type: 'interactive',
      payload: { type: 'block_actions', ...this.payloadOf(user, modal), actions },
    });
  }

  async submit(user: User): Promise<void> {
    const modal = this.requireModal(user);
    const empty = inputsOf(modal.view).filter(
      ({ optional, block_id = '' }) => !optional && !modal.values[block_id]?.[0],
    );
    let answer: Submitted = {
      response_action: 'errors',
      errors: Object.fromEntries(empty.map(({ block_id }) => [block_id, 'Please complete this required field.'])),
    };
    if (empty.length === 0)
      answer =
        (await this.deliver({
          type: 'interactive',
          payload: { type: 'view_submission', ...this.payloadOf(user, modal) },
        })) ?? {};
    modal.errors = answer.errors ?? {};
    const stray = Object.keys(modal.errors).find((id) => !inputsOf(modal.view).some(({ block_id }) => block_id === id));
    const problem = answer.view ? refuseView(answer.view) : stray && `an error for ${stray}, which is no field`;
    if (problem) this.onMalformed(`view_submission: ${problem}`);
    if (answer.view) this.push(user, answer.view);
    else if (!answer.response_action) this.stacks.get(user.id)?.pop();
    this.workspace.emit('views');
  }

  close(user: User, { back = false } = {}): void {
    if (this.modalOf(user)?.view.clear_on_close && !back) this.stacks.delete(user.id);
    else this.stacks.get(user.id)?.pop();
    this.workspace.emit('views');
  }

  private requireModal(user: User): Modal {
    const modal = this.modalOf(user);
    if (!modal) throw new Error('No form is open.');
    return modal;
  }

  private push(user: User, view: ModalView): Modal {
    const modal = { id: `V${randomUUID()}`, view, values: {}, errors: {} };
    this.stacks.get(user.id)?.push(modal);
    return modal;
  }

  private payloadOf(user: User, { id, view, values }: Modal): object {
    const fields = inputsOf(view).map((input) => [
      input.block_id,
      { [input.element.action_id ?? '']: stateOf(input, values[input.block_id ?? '']) },
    ]);
    return {
      ...senderOf(user),
      trigger_id: this.newTrigger(user),
      view: { ...view, id, state: { values: Object.fromEntries(fields) } },
    };
  }

  private withView<View>({ view: json = '{}' }: Arguments, use: (view: View) => Answer): Answer {
    const view: View = JSON.parse(json);
    const error = refuseView(view);
    const answer = error ? { error } : use(view);
    this.workspace.emit('views');
    return answer;
  }
}
