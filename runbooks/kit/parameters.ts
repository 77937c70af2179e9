import { z } from 'zod';
import { formatDuration, parseDuration, parseSize } from '../../adapters/units.js';

export interface ParameterInfo {
  /** Members are matched against the cluster's inventory, and a time is read in the asker's zone, before a runbook sees them. */
  kind: 'member' | 'members' | 'name' | 'duration' | 'size' | 'number' | 'yes|no' | 'time';
  description: string;
  /** For a form's menu. */
  choices?: string[];
  /** For `members`: whether it takes the names of the cluster's proxies `too`, or `only` those. */
  proxies?: 'too' | 'only';
  /** A wrong value costs data or service, so none is ever suggested. */
  destructive?: boolean;
}

/** It is required, unless it is made optional or given a default. */
export class Parameter<Value> {
  constructor(
    readonly schema: z.ZodType<Value, string | undefined>,
    readonly info: ParameterInfo,
  ) {}

  optional(): Parameter<Value | undefined> {
    return new Parameter(this.schema.optional(), this.info);
  }

  /** As one would type it. */
  default(typed: string): Parameter<Value> {
    const description = `${this.info.description} Default: ${typed}.`;
    return new Parameter(this.schema.prefault(typed), { ...this.info, description });
  }
}

export type ParameterShape = Record<string, Parameter<unknown>>;

export type ValuesOf<Shape extends ParameterShape> = {
  [Name in keyof Shape]: Shape[Name] extends Parameter<infer Value> ? Value : never;
};

/** `expected` completes the sentence "expected ...". */
export type Refinement<Values> = (
  values: Values,
  refuse: (parameter: string, expected: string) => undefined,
) => Partial<Values> | undefined;

const descriptions = z.registry<ParameterInfo>();

export function schemaOf<Shape extends ParameterShape>(
  shape: Shape,
  refine?: Refinement<ValuesOf<Shape>>,
): z.ZodObject {
  for (const { schema, info } of Object.values(shape)) descriptions.add(schema, info);
  const fields = Object.fromEntries(Object.entries(shape).map(([name, { schema }]) => [name, schema]));
  return z.object(fields).check(({ value, issues }) => {
    const refuse = (name: string, message: string): undefined =>
      void issues.push({ code: 'custom', path: [name], message, input: value });
    if (issues.length === 0) Object.assign(value, refine?.(value as ValuesOf<Shape>, refuse));
  });
}

export const describeParameters = (params: z.ZodObject): (ParameterInfo & { name: string; required: boolean })[] =>
  Object.entries(params.shape).map(([name, schema]) => ({
    name,
    required: !z.safeParse(schema, undefined).success,
    ...(descriptions.get(schema) as ParameterInfo),
  }));

/** Text that `parse` can read. `what` completes the sentence "expected ...". */
export function parsed<Value>(what: string, parse: (value: string) => Value | undefined): z.ZodType<Value, string> {
  return z
    .string({ error: what })
    .describe(what)
    .transform((value, context) => {
      const result = parse(value.trim());
      if (result === undefined) context.addIssue({ code: 'custom', message: what });
      return result as Value;
    });
}

/** Milliseconds, within limits. */
export function durationSchema(min: string, max: string): z.ZodType<number, string> {
  const [least = 0, most = 0] = [min, max].map(parseDuration);
  const range = `a duration from ${formatDuration(least)} to ${formatDuration(most)}`;
  return parsed(`${range}, with its unit (ms, s, min or h)`, (text) => {
    const ms = parseDuration(text);
    return ms !== undefined && ms >= least && ms <= most ? ms : undefined;
  });
}

const custom = <Value>(
  info: ParameterInfo,
  expected: string,
  parse: (text: string) => Value | undefined,
): Parameter<Value> => new Parameter(parsed(expected, parse), info);

/** The kinds of parameter. Each takes the sentence that help and the form show. */
export const param = {
  /** `expected` completes the sentence "expected ...", and `parse` gives nothing for other text. */
  custom,

  string: (description: string): Parameter<string> => custom({ kind: 'name', description }, 'a name', (text) => text),

  integer: (description: string, { min = 0, max = Number.MAX_SAFE_INTEGER } = {}): Parameter<number> =>
    custom(
      { kind: 'number', description },
      `a whole number from ${min}${max === Number.MAX_SAFE_INTEGER ? ' on' : ` to ${max}`}`,
      (text) => {
        const number = /^-?(\d+|\d{1,3}(,\d{3})+)$/.test(text) ? Number(text.replaceAll(',', '')) : Number.NaN;
        return number >= min && number <= max ? number : undefined;
      },
    ),

  choice: <const Choice extends string>(description: string, choices: readonly Choice[]): Parameter<Choice> =>
    custom({ kind: 'name', description, choices: [...choices] }, `one of ${choices.join(', ')}`, (text) =>
      choices.find((choice) => choice.toLowerCase() === text.toLowerCase()),
    ),

  boolean: (description: string): Parameter<boolean> =>
    custom({ kind: 'yes|no', description }, 'yes or no', (text) => z.stringbool().safeParse(text).data),

  /** In milliseconds. */
  duration: (description: string, { min = '1ms', max = '365d' } = {}): Parameter<number> =>
    new Parameter(durationSchema(min, max), { kind: 'duration', description }),

  /** In bytes. */
  size: (description: string): Parameter<number> =>
    custom({ kind: 'size', description }, 'a size with its unit, such as 64M', parseSize),

  /** A time in the past, in epoch milliseconds. */
  time: (description: string): Parameter<number> =>
    custom({ kind: 'time', description }, 'a time such as 2027-01-31T14:05:00Z', (text) =>
      z.iso.datetime({ offset: true }).safeParse(text).success ? Date.parse(text) : undefined,
    ),

  member: (description: string, more?: Pick<ParameterInfo, 'destructive'>): Parameter<string> =>
    new Parameter(z.string(), { kind: 'member', description, ...more }),

  /** Any number of them, none included. */
  members: (description: string, more?: Pick<ParameterInfo, 'proxies'>): Parameter<string[]> =>
    new Parameter(
      z
        .string()
        .optional()
        .transform((text) => text?.split(',') ?? []),
      { kind: 'members', description, destructive: true, ...more },
    ),
};
