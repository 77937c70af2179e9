import { closest } from 'fastest-levenshtein';

/** The name that was most likely meant. A name that the text begins, or that begins the text, comes first. */
export function nearest(typed: string, names: readonly string[]): string | undefined {
  if (names.length === 0) return undefined;
  const text = typed.slice(0, 100).toLowerCase();
  const lowered = names.map((name) => name.toLowerCase());
  const related = lowered.filter((name) => text !== '' && (name.startsWith(text) || text.startsWith(name)));
  return names[lowered.indexOf(closest(text, related.length > 0 ? related : lowered))];
}
