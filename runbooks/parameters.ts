import { z } from 'zod';
import { formatDuration, parseDuration } from '../adapters/units.js';

export interface ParameterInfo {
  /** Members are matched against the cluster's inventory, and a time is read in the asker's zone, before a runbook sees them. */
  kind: 'member' | 'members' | 'name' | 'duration' | 'size' | 'number' | 'yes|no' | 'time';
  description: string;
  /** For a form's menu. */
  choices?: string[];
  /** A wrong value costs data or service, so none is ever suggested. */
  destructive?: boolean;
}

const descriptions = z.registry<ParameterInfo>();

export function parameter<Schema extends z.ZodType>(schema: Schema, info: ParameterInfo): Schema {
  descriptions.add(schema, info);
  return schema;
}

export function describeParameters(params: z.ZodObject): (ParameterInfo & { name: string; required: boolean })[] {
  return Object.entries(params.shape).map(([name, schema]) => {
    const info = descriptions.get(schema);
    if (!info) throw new Error(`The parameter ${name} has no description.`);
    return { name, required: !z.safeParse(schema, undefined).success, ...info };
  });
}

/** The member that a runbook is done to. */
export const requiredMember = (description: string): z.ZodString =>
  parameter(z.string(), { kind: 'member', description, destructive: true });

export const optionalMember = (
  description: string,
  more?: Pick<ParameterInfo, 'destructive'>,
): z.ZodOptional<z.ZodString> => parameter(z.string().optional(), { kind: 'member', description, ...more });

export const memberList = (description: string): z.ZodType<string[], string | undefined> =>
  parameter(
    z
      .string()
      .optional()
      .transform((text) => text?.split(',') ?? []),
    { kind: 'members', description, destructive: true },
  );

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

export const parsedParameter = <Value>(
  info: ParameterInfo,
  what: string,
  parse: (text: string) => Value | undefined,
): z.ZodType<Value, string> => parameter(parsed(what, parse), info);

export const optionalParameter = <Value>(
  info: ParameterInfo,
  what: string,
  parse: (text: string) => Value | undefined,
): z.ZodOptional<z.ZodType<Value, string>> => parameter(parsed(what, parse).optional(), info);

export const optionalYesNo = (description: string): z.ZodOptional<z.ZodType<boolean, string>> =>
  optionalParameter({ kind: 'yes|no', description }, 'yes or no', (text) => z.stringbool().safeParse(text).data);

/** A time in the past, in epoch milliseconds. */
export const optionalTime = (description: string): z.ZodOptional<z.ZodType<number, string>> =>
  optionalParameter({ kind: 'time', description }, 'a time such as 2027-01-31T14:05:00Z', (text) =>
    z.iso.datetime({ offset: true }).safeParse(text).success ? Date.parse(text) : undefined,
  );

export const optionalName = (description: string): z.ZodOptional<z.ZodType<string, string>> =>
  optionalParameter({ kind: 'name', description }, 'a name', (text) => text);

export const optionalChoice = <const Choice extends string>(
  description: string,
  choices: readonly Choice[],
): z.ZodOptional<z.ZodType<Choice, string>> =>
  optionalParameter({ kind: 'name', description, choices: [...choices] }, `one of ${choices.join(', ')}`, (text) =>
    choices.find((choice) => choice === text.toLowerCase()),
  );

export const optionalNumber = (
  description: string,
  least: number,
  most: number,
): z.ZodOptional<z.ZodType<number, string>> =>
  optionalParameter({ kind: 'number', description }, `a whole number from ${least} to ${most}`, (text) => {
    const number = /^(\d+|\d{1,3}(,\d{3})+)$/.test(text) ? Number(text.replaceAll(',', '')) : Number.NaN;
    return number >= least && number <= most ? number : undefined;
  });

/** Milliseconds, within limits. */
export function durationSchema(min: string, max: string): z.ZodType<number, string> {
  const [least = 0, most = 0] = [min, max].map(parseDuration);
  const range = `a duration from ${formatDuration(least)} to ${formatDuration(most)}`;
  return parsed(`${range}, with its unit (ms, s, min or h)`, (text) => {
    const ms = parseDuration(text);
    return ms !== undefined && ms >= least && ms <= most ? ms : undefined;
  });
}

export const duration = (
  description: string,
  limits: { min: string; max: string; default: string },
): z.ZodType<number, string | undefined> =>
  parameter(durationSchema(limits.min, limits.max).prefault(limits.default), {
    kind: 'duration',
    description: `${description} Default: ${limits.default}.`,
  });
