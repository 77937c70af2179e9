/** What the form calls a parameter. A name that is short enough to type is not always a word. */

const LABELS = new Map(
  Object.entries({
    ...{ to: 'New primary', without: 'Leave out', at: 'Start at', as: 'New name', for: 'For how long' },
    ...{ db: 'Database', id: 'Session IDs', older: 'Older than', what: 'What to kill', from: 'From backup' },
    ...{ skip: 'Transactions to skip', until: 'Up to the time', keep: 'Keep logs for', warm: 'Warm-up time' },
    ...{ overtake: 'Cancel routine work', override: 'Override the memory limit', sample: 'Sample time' },
    ...{ null: 'Text for NULL', 'keep-cr': 'Keep carriage returns', dates: 'Date order', decimal: 'Decimal sign' },
    ...{ 'skip-top': 'Lines to skip at the top', 'skip-bottom': 'Rows to skip at the bottom' },
    ...{ 'max-pause': 'Longest write pause', 'lock-wait': 'Longest wait for the lock', partial: 'Partial filter' },
    ...{ 'min-io': 'Lowest I/O capacity', 'max-io': 'Highest I/O capacity', 'max-redo': 'Largest redo log' },
    ...{ 'min-reclaim': 'Least to reclaim', quorum: 'Commit quorum' },
  }),
);

const inWords = (name: string): string => name.replaceAll('-', ' ').replace(/^./, (first) => first.toUpperCase());

/** A team's runbook may mean anything by these names, so its own are only spelt out. */
export const labelOf = (name: string, isBuiltIn: boolean): string =>
  ((isBuiltIn || name === 'at') && LABELS.get(name)) || inWords(name);
