import { faultOfChange, tidyChange } from '../../../adapters/mysql/schema/clauses.js';
import { param, type Refinement, type ValuesOf } from '../../kit/parameters.js';
import { lockWaitParam, tableParam } from '../../kit/schema.js';

/** The cheapest first. */
export const METHODS = ['instant', 'inplace', 'rolling', 'copy'] as const;

export type Method = (typeof METHODS)[number];

const LONGEST_CHANGE = 1800;

export const params = {
  table: tableParam('The table, as database.table.'),
  change: param.custom(
    { kind: 'name', description: 'The clauses of one ALTER TABLE, such as "ADD COLUMN note TEXT".' },
    `at most ${LONGEST_CHANGE} characters`,
    (text) => (text.length > LONGEST_CHANGE ? undefined : tidyChange(text)),
  ),
  method: param.choice('How to make the change. Default: the cheapest that is safe.', METHODS).optional(),
  'lock-wait': lockWaitParam,
  to: param.member('For rolling: the member that becomes the primary. Default: the best candidate.').optional(),
  'max-pause': param
    .duration("For rolling: the longest that the switchover's write pause may last. Default: 5s.", {
      min: '500ms',
      max: '5min',
    })
    .optional(),
  without: param.members('Dead members or proxies to leave out, separated by commas.', { proxies: 'too' }),
};

export type Params = ValuesOf<typeof params>;

export const refine: Refinement<Params> = ({ change }, refuse) => {
  const fault = faultOfChange(change);
  return fault ? refuse('change', fault) : undefined;
};
