/** Slack's documented limits, which its client library does not check. */
import { z } from 'zod';

const characters = (most: number): z.ZodString => z.string().min(1).max(most);
const plain = (most: number): z.ZodType =>
  z.strictObject({ type: z.literal('plain_text'), text: characters(most), emoji: z.boolean().optional() });
const anyText = (most: number): z.ZodType =>
  z.union([
    plain(most),
    z.strictObject({ type: z.literal('mrkdwn'), text: characters(most), verbatim: z.boolean().optional() }),
  ]);

const button = z.strictObject({
  type: z.literal('button'),
  text: plain(75),
  action_id: characters(255),
  value: characters(2000).optional(),
  style: z.enum(['primary', 'danger']).optional(),
  confirm: z.strictObject({ title: plain(100), text: anyText(300), confirm: plain(30), deny: plain(30) }).optional(),
});

const blockId = { block_id: characters(255).optional() };

const display = [
  z.strictObject({ type: z.literal('header'), text: plain(150), ...blockId }),
  z.strictObject({ type: z.literal('divider'), ...blockId }),
  z.strictObject({ type: z.literal('section'), text: anyText(3000), accessory: button.optional(), ...blockId }),
  z.strictObject({ type: z.literal('context'), elements: z.array(anyText(3000)).min(1).max(10), ...blockId }),
  z.strictObject({
    type: z.literal('actions'),
    elements: z
      .array(button)
      .min(1)
      .max(25)
      .refine((elements) => new Set(elements.map(({ action_id }) => action_id)).size === elements.length),
    ...blockId,
  }),
] as const;

const blocks = z.array(z.discriminatedUnion('type', display)).max(50);

const option = z.strictObject({ text: plain(75), value: characters(150) });
const options = z.array(option).min(1).max(100);
const menu = {
  action_id: characters(255),
  options: options.optional(),
  option_groups: z
    .array(z.strictObject({ label: plain(75), options }))
    .max(100)
    .optional(),
};

const input = z.strictObject({
  type: z.literal('input'),
  label: plain(2000),
  hint: plain(2000).optional(),
  optional: z.boolean().optional(),
  dispatch_action: z.boolean().optional(),
  element: z.discriminatedUnion('type', [
    z.strictObject({ type: z.literal('static_select'), ...menu, initial_option: option.optional() }),
    z.strictObject({ type: z.literal('multi_static_select'), ...menu }),
    z.strictObject({
      type: z.literal('plain_text_input'),
      action_id: characters(255),
      max_length: z.int().max(3000).optional(),
    }),
    z.strictObject({ type: z.literal('datetimepicker'), action_id: characters(255) }),
  ]),
  ...blockId,
});

const view = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('home'), blocks: z.array(z.discriminatedUnion('type', display)).max(100) }),
  z
    .strictObject({
      type: z.literal('modal'),
      title: plain(24),
      submit: plain(24).optional(),
      close: plain(24).optional(),
      callback_id: characters(255).optional(),
      external_id: characters(255).optional(),
      private_metadata: characters(3000).optional(),
      clear_on_close: z.boolean().optional(),
      blocks: z.array(z.discriminatedUnion('type', [...display, input])).max(100),
    })
    .refine(
      (modal) => modal.submit || modal.blocks.every(({ type }) => type !== 'input'),
      'Fields need a submit button',
    ),
]);

const VIEW_BYTES = 250_000;

export function refuseView(sent: unknown): string | undefined {
  if (Buffer.byteLength(JSON.stringify(sent)) > VIEW_BYTES) return 'view_too_large';
  const { error } = view.safeParse(sent);
  return error && `invalid_arguments: ${z.prettifyError(error)}`;
}

const TEXT_LIMIT = 4000;

/** Slack's error for a message that it would not take, with the details after a colon. */
export function refuseMessage(message: { text?: string; blocks?: unknown }): string | undefined {
  if (!message.text && !message.blocks) return 'no_text';
  if ((message.text ?? '').length > TEXT_LIMIT) return 'msg_too_long';
  const { error } = blocks.safeParse(message.blocks ?? []);
  return error && `invalid_blocks: ${z.prettifyError(error)}`;
}

const RATES: Record<string, { perMinute: number; burst: number; perChannel?: boolean }> = {
  'chat.postMessage': { perMinute: 60, burst: 10, perChannel: true },
  'chat.update': { perMinute: 50, burst: 50 },
  'conversations.history': { perMinute: 50, burst: 50 },
  'usergroups.list': { perMinute: 20, burst: 20 },
  'usergroups.users.list': { perMinute: 20, burst: 20 },
  'users.info': { perMinute: 100, burst: 100 },
};

export class RateLimits {
  private readonly buckets = new Map<string, { calls: number; at: number }>();

  /** Counts the call, or says how many seconds the caller has to wait. */
  admit(method: string, channel = ''): number | undefined {
    const rate = RATES[method];
    if (!rate) return undefined;
    const key = rate.perChannel ? `${method} ${channel}` : method;
    const now = performance.now();
    const bucket = this.buckets.get(key) ?? { calls: rate.burst, at: now };
    const calls = Math.min(rate.burst, bucket.calls + ((now - bucket.at) * rate.perMinute) / 60_000);
    if (calls < 1) return Math.ceil(((1 - calls) * 60) / rate.perMinute);
    this.buckets.set(key, { calls: calls - 1, at: now });
    return undefined;
  }
}
