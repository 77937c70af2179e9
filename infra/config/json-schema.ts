/** The config's JSON Schema, for editors. dbabot reads every value as text, while an editor sees numbers and booleans too. */
import { z } from 'zod';
import { configSchema } from './schema.js';
import { shorthands } from './values.js';

const SCALAR = ['string', 'number', 'boolean'];

export function configJsonSchema(): object {
  const schema = z.toJSONSchema(configSchema, {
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
  return { title: 'dbabot config', ...schema };
}
