/** `dbabot/mongodb`. What is exported here is promised for ever. */

import type { Document } from 'mongodb';
import type { MongoConnections } from '../../adapters/mongodb/connection.js';
import type { Action } from '../kit/action.js';
import type { Query } from '../kit/statement.js';
import { repeatableOrOnce, type TeamAction } from '../kit/team-action.js';
import { queryDocuments, sendCommand } from '../mongodb/lib/command.js';
import { mongoAction } from '../mongodb/lib/engine.js';

export { commandStep as statement, surveyMongodbRoles as surveyRoles } from '../mongodb/lib/command.js';
export { mongodb } from '../mongodb/lib/engine.js';

/** For a survey. It reads as the data account, over a connection that cannot write. */
export const query = ({ cluster }: MongoConnections, member: string, asked: Query<Document>): Promise<Document[]> =>
  queryDocuments(cluster, member, asked);

export const defineAction = <Args>({ name, repeatable, run }: TeamAction<Args, Document, Document>): Action<Args> =>
  repeatableOrOnce(
    mongoAction(
      `team.${name}`,
      (args: Args, context) =>
        run(args, {
          signal: context.signal,
          resumed: context.resumed,
          progress: context.progress,
          query: (member, asked) => queryDocuments(context.cluster, member, asked),
          send: (member, asked) => sendCommand(context, member, asked),
        }),
      { account: 'data' },
    ),
    repeatable,
  );
