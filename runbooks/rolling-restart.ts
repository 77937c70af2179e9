/** One name for both engines. Each has its own procedure, in its folder of this name. */
import { z } from 'zod';
import { must } from './checks.js';
import * as mongodb from './mongodb/rolling-restart/index.js';
import * as mysql from './mysql/rolling-restart/index.js';
import { durationSchema, memberList, optionalMember, parameter } from './parameters.js';
import { type Runbook, refusal } from './runbook.js';

const DEFAULT_PAUSE_MS = 5000;

const settings = z.string().transform((text, context) => {
  const parsed = mysql.parseSettings(text);
  if (typeof parsed === 'string') context.addIssue({ code: 'custom', message: parsed });
  return parsed as Record<string, string>;
});

const params = z.object({
  settings: parameter(settings.optional(), {
    kind: 'name',
    description: 'MySQL only. Static settings to restart with, such as innodb_purge_threads:8.',
  }),
  to: optionalMember('MySQL only. The member that becomes the primary. Default: the best candidate.'),
  'max-pause': parameter(durationSchema('500ms', '5min').optional(), {
    kind: 'duration',
    description: "MySQL only. The longest that the switchover's write pause may last. Default: 5s.",
  }),
  without: memberList('Dead members to leave out, separated by commas.'),
});

export const rollingRestart: Runbook<typeof params> = {
  name: 'rolling-restart',
  summary: 'Restart one member at a time, and the primary last, once it has handed over.',
  example: 'settings=innodb_purge_threads:8',
  params,
  async plan({ without, ...own }, cluster) {
    if (cluster.engine === 'mysql')
      return mysql.plan(
        { to: own.to, without, settings: own.settings ?? {}, maxPauseMs: own['max-pause'] ?? DEFAULT_PAUSE_MS },
        cluster,
      );
    const [stray] = Object.entries(own).find(([, value]) => value !== undefined) ?? [];
    if (!stray) return mongodb.plan({ without }, cluster);
    const finding = { expected: 'only without=', seen: `${stray}=, which is for MySQL`, remedy: 'Leave it out.' };
    return refusal(`Restart ${cluster.name}`, [must('Parameters for MongoDB', undefined, false, finding)]);
  },
  actions: [...mysql.actions, ...mongodb.actions],
  probes: [...mysql.probes, ...mongodb.probes],
};
