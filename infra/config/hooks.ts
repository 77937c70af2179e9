import { z } from 'zod';
import type { Hook, HookName } from '../../adapters/cluster.js';
import { durationSchema } from '../../runbooks/kit/parameters.js';
import type { ConfigSource } from './source.js';
import { password, section, text, withShorthand } from './values.js';

const PROGRAM = 'a program, or a list of a program and its arguments';

export interface HookSection {
  command: string[];
  timeout: number;
  env: Hook['env'];
}

/** They copy all the data. */
const SLOW: HookName[] = ['backup', 'restoreBackup'];

/** Never split into words, and never given to a shell. */
export const command = withShorthand(
  (value) => [value],
  z.tuple([text(PROGRAM)], z.string({ error: 'an argument' }), { error: PROGRAM }),
);

const hookSchema = (timeout: string): z.ZodType<HookSection> =>
  withShorthand(
    (value) => ({ command: value }),
    section({
      command,
      timeout: durationSchema('100ms', '24h').prefault(timeout),
      env: z.record(z.string().regex(/^[a-z_]\w*$/i), password, { error: 'values by variable name' }).default({}),
    }),
    { lists: true },
  );

type Hooks = Partial<Record<HookName, HookSection>>;

export const hooksSection = (...names: HookName[]): z.ZodType<Hooks> =>
  section(Object.fromEntries(names.map((name) => [name, hookSchema(SLOW.includes(name) ? '24h' : '1min').optional()])))
    .refine(({ drain, restore }) => !drain || restore, { path: ['restore'], error: 'a hook that undoes drain' })
    .default({});

/** A program's path is relative to the config file. A bare name is looked for in PATH. */
export const resolveCommand = ([program = '', ...args]: string[], source: ConfigSource): string[] => [
  program.includes('/') ? source.resolve(program) : program,
  ...args,
];

export function toHooks(hooks: Hooks, source: ConfigSource): Partial<Record<HookName, Hook>> {
  const entries = Object.entries(hooks).map(([name, { command: words, timeout, env }]): [string, Hook] => [
    name,
    { command: resolveCommand(words, source), folder: source.resolve('.'), timeoutMs: timeout, env },
  ]);
  return Object.fromEntries(entries);
}
