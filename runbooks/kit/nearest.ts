import { distance } from 'fastest-levenshtein';

const SHORTEST_BEGINNING = 3;

const letters = (text: string): string => [...text].sort().join('');

/** How many slips of the finger lie between the two, if they are few enough for one to be a misspelling. */
function slipsBetween(text: string, name: string): number | undefined {
  const edits = distance(text, name);
  if (edits === 2 && letters(text) === letters(name)) return 1;
  if (edits <= Math.max(1, Math.floor(name.length / 5)) && edits < name.length) return edits;
  return text.length >= SHORTEST_BEGINNING && name.startsWith(text) ? Number.MAX_SAFE_INTEGER : undefined;
}

/** The one name that the text misspells or begins. A word that only has a like meaning gets none. */
export function nearest(typed: string, names: readonly string[]): string | undefined {
  const text = typed.slice(0, 100).toLowerCase();
  const [best, next] = [...new Set(names)]
    .flatMap((name) => {
      const slips = slipsBetween(text, name.toLowerCase());
      return slips === undefined ? [] : { name, slips };
    })
    .sort((a, b) => a.slips - b.slips);
  return best?.slips === next?.slips ? undefined : best?.name;
}

/** A sentence, with a space before it, or nothing. */
export function didYouMean(typed: string, names: readonly string[]): string {
  const name = nearest(typed, names);
  return name === undefined ? '' : ` Did you mean ${name}?`;
}
