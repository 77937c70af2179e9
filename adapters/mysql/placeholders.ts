/** SQL with placeholders such as :days, which the server binds. */

import { parameterName } from '../parameter-name.js';

/** Strings, quoted names and hints are passed over, so a colon in one of them is no placeholder. */
const TOKEN =
  /'(?:[^'\\]|\\[\s\S])*'|"(?:[^"\\]|\\[\s\S])*"|`[^`]*`|\/\*[!+][\s\S]*?\*\/|(\/\*[\s\S]*?\*\/|(?:--(?=\s|$)|#).*)|(?<![\w:]):([a-z]\w*)|([;?])/gi;

export interface Template {
  /** As it was written, without its comments. */
  text: string;
  /** With a question mark for each of `names`. */
  prepared: string;
  names: string[];
  problem?: string;
}

export function readTemplate(sql: string): Template {
  const text = sql
    .replace(TOKEN, (token, comment?: string) => (comment ? ' ' : token))
    .trim()
    .replace(/\s*;$/, '');
  const names: string[] = [];
  let problem = text === '' ? 'a statement' : undefined;
  const prepared = text.replace(TOKEN, (token, _comment, name?: string, sign?: string) => {
    if (sign) problem ??= sign === ';' ? 'one statement, with no ; in it' : 'placeholders such as :days, and no ?';
    if (!name) return token;
    names.push(parameterName(name));
    return '?';
  });
  return { text, prepared, names, problem };
}
