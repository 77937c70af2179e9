/** `dbabot/mysql`. What is exported here is promised for ever. */

import type { Readers } from '../../adapters/mysql/connection.js';
import type { Action } from '../kit/action.js';
import type { Query } from '../kit/statement.js';
import { repeatableOrOnce, type TeamAction } from '../kit/team-action.js';
import { queryRows, sendSql } from '../mysql/lib/actions/statement.js';
import { mysqlAction } from '../mysql/lib/engine.js';

export { sqlStep as statement } from '../mysql/lib/actions/statement.js';
export { mysql } from '../mysql/lib/engine.js';
export { surveyMysqlRoles as surveyRoles } from '../mysql/lib/set/roles.js';
export { drain, restore } from '../mysql/lib/traffic.js';

type Row = Record<string, unknown>;

/** For a survey. It reads as the data account, over a connection that cannot write. */
export const query = ({ cluster }: Readers, member: string, asked: Query<string>): Promise<Row[]> =>
  queryRows(cluster, member, asked);

export const defineAction = <Args>({ name, repeatable, run }: TeamAction<Args, string, Row>): Action<Args> =>
  repeatableOrOnce(
    mysqlAction(`team.${name}`, (args: Args, context) =>
      run(args, {
        signal: context.signal,
        resumed: context.resumed,
        progress: context.progress,
        query: (member, asked) => queryRows(context.cluster, member, asked),
        send: (member, asked) => sendSql(context, member, asked),
      }),
    ),
    repeatable,
  );
