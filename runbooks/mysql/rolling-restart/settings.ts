import { z } from 'zod';
import { Parameter } from '../../kit/parameters.js';
import { list } from '../../kit/words.js';
import type { Values } from '../lib/actions/variables.js';
import { lookUp, STATIC } from '../lib/variables.js';

/** Reads `name:value,name:value`, or says what was expected instead. */
export function parseSettings(text: string): Values | string {
  const settings: Values = {};
  for (const pair of text.split(',').filter((part) => part.trim())) {
    const [typed = '', value = '', extra] = pair.split(/[:=]/);
    const name = lookUp(STATIC, typed);
    const variable = name === undefined ? undefined : STATIC[name];
    if (!name || !variable || extra !== undefined)
      return `name:value pairs, separated by commas, of ${list(Object.keys(STATIC))}`;
    const parsed = variable.parse(value.trim());
    if (parsed === undefined || name in settings) return `${name} once, with ${variable.takes}`;
    settings[name] = parsed;
  }
  return settings;
}

export const settingsParam = new Parameter(
  z.string().transform((text, context) => {
    const settings = parseSettings(text);
    if (typeof settings === 'string') context.addIssue({ code: 'custom', message: settings });
    return settings as Values;
  }),
  { kind: 'name', description: 'MySQL only. Static settings to restart with, such as innodb_purge_threads:8.' },
);
