const PIECE =
  /`(?:[^`]|``)*`|\/\*[\s\S]*?(?:\*\/|$)|(?:--(?=\s)|#).*|(?:\b[xbn])?(['"])(?:(?!\1)[\s\S]|\1\1)*\1?|(?<![\w$\u0080-\uffff])(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?\w*/gi;

/** The statement with a ? for each literal, and without its comments. It may have been cut off anywhere. */
export function maskLiterals(sql: string): string {
  let [masked, from] = ['', 0];
  for (const { 0: piece, 1: quote, index } of sql.matchAll(PIECE)) {
    const isComment = /^(\/\*|--|#)/.test(piece);
    masked += sql.slice(from, index) + (piece.startsWith('`') ? piece : isComment ? ' ' : '?');
    from = index + piece.length;
    // Whether that quote ends the text depends on the session's sql_mode, so what follows could be part of it.
    if (quote && piece.includes(`\\${quote}`)) return `${tidy(masked)} …`;
  }
  return tidy(masked + sql.slice(from));
}

const tidy = (sql: string): string =>
  sql
    .replace(/\s+/g, ' ')
    .replace(/\?(?: ?, ?\?)+/g, '?, …')
    .replace(/(\(\?(?:, …)?\))(?: ?, ?\(\?(?:, …)?\))+/g, '$1, …')
    .trim();
