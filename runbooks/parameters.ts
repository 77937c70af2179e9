import { z } from 'zod';
import { formatDuration, parseDuration } from '../adapters/units.js';

export interface ParameterInfo {
  /** Values of the member kinds are matched against the cluster's inventory. */
  kind: 'member' | 'members' | 'duration' | 'text';
  description: string;
}

const descriptions = z.registry<ParameterInfo>();

function parameter<Schema extends z.ZodType>(schema: Schema, info: ParameterInfo): Schema {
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

export const optionalMember = (description: string): z.ZodOptional<z.ZodString> =>
  parameter(z.string().optional(), { kind: 'member', description });

export const memberList = (description: string): z.ZodType<string[], string | undefined> =>
  parameter(
    z
      .string()
      .optional()
      .transform((text) => text?.split(',') ?? []),
    { kind: 'members', description },
  );

/** Milliseconds, within limits. */
export function durationSchema(min: string, max: string): z.ZodType<number, string> {
  const [least = 0, most = 0] = [min, max].map(parseDuration);
  return z.string().transform((text, context) => {
    const ms = parseDuration(text);
    if (ms !== undefined && ms >= least && ms <= most) return ms;
    const range = `a duration from ${formatDuration(least)} to ${formatDuration(most)}`;
    context.addIssue({ code: 'custom', message: `${range}, with its unit (ms, s, min or h)` });
    return z.NEVER;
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
