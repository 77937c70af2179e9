/** JSON Schemas, for editors. dbabot reads every value as text, while an editor sees numbers and booleans too. */

import { z } from 'zod';
import { runbookSchema } from './runbook-schema.js';
import { configSchema } from './schema.js';
import { shorthands } from './values.js';

const SCALAR = ['string', 'number', 'boolean'];

export const configJsonSchema = (): object => jsonSchemaOf('dbabot config', configSchema);

export const runbookJsonSchema = (): object => jsonSchemaOf('dbabot runbook', runbookSchema);

function jsonSchemaOf(title: string, keys: z.ZodType): object {
  const schema = z.toJSONSchema(keys, {
    io: 'input',
    target: 'draft-7',
    override({ zodSchema, jsonSchema }) {
      const node: Record<string, unknown> = jsonSchema;
      // A default is what the text is read as, not what one would write. Any text may come from ${ENV}.
      delete node.default;
      delete node.format;
      if (node.type === 'string' && node.const === undefined) node.type = SCALAR;
      const shorthand = shorthands.get(zodSchema);
      if (!shorthand) return;
      const full = { ...node };
      for (const key of Object.keys(node)) delete node[key];
      node.anyOf = [{ type: 'string' }, ...(shorthand.lists ? [{ type: 'array', items: { type: SCALAR } }] : []), full];
    },
  });
  return { title, ...schema };
}
