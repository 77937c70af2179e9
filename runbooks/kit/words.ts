/** The first few, and how many more there are. */
export const some = (items: string[], shown = 5): string =>
  list(items.length > shown + 1 ? [...items.slice(0, shown), `${items.length - shown} more`] : items);

export const list = (items: string[]): string => new Intl.ListFormat('en-GB').format(items);

/** Lists may nest, and `condition && line` may stand for a line. */
export type Lines = string | false | undefined | Lines[];

export const linesIn = (lines: Lines): string[] =>
  Array.isArray(lines) ? lines.flatMap(linesIn) : lines ? [lines] : [];

export const namesOf = (things: { name: string }[]): string[] => things.map(({ name }) => name);
