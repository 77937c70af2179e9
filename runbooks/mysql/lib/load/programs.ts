/** Views, triggers, routines and events name their database, so they come back only where it has its old name. */

import { json } from 'node:stream/consumers';
import type { Changer } from '../../../../adapters/mysql/connection.js';
import {
  createMissing,
  describeProgram,
  findAltered,
  type StoredProgram,
} from '../../../../adapters/mysql/stored-programs.js';
import { count } from '../../../../adapters/units.js';
import { openSource } from '../../../kit/backups/restore-actions.js';
import { logProgram } from '../../../kit/backups/take.js';
import { some } from '../../../kit/words.js';
import { type MysqlContext, mysqlAction } from '../engine.js';

export async function programsOf(
  backup: string | undefined,
  databases: string[],
  context: MysqlContext,
): Promise<StoredProgram[]> {
  const { catalogue, manifest } = await openSource(backup, context);
  const all = manifest.programs
    ? ((await json(catalogue.read(manifest.name, manifest.programs))) as StoredProgram[])
    : [];
  return all.filter(({ db }) => databases.includes(db));
}

export async function createPrograms(
  writer: Changer,
  programs: StoredProgram[],
  context: MysqlContext,
): Promise<{ created: StoredProgram[]; failed: string[] }> {
  const tried: StoredProgram[] = [];
  const failures = await createMissing(writer, programs, (program) => {
    tried.push(program);
    logProgram(context, writer.member, `CREATE ${describeProgram(program)}`);
  });
  return {
    created: tried.filter((program) => !failures.some((failure) => failure.program === program)),
    failed: failures
      .filter(({ program }) => !program.broken)
      .map(({ program, errno }) => `${describeProgram(program)} (error ${errno})`),
  };
}

export const restorePrograms = mysqlAction(
  'restore-programs',
  async ({ primary, db, backup }: { primary: string; db: string; backup?: string }, context) => {
    const programs = await programsOf(backup, [db], context);
    const writer = await context.lockData(primary);
    const { created, failed } = await createPrograms(writer, programs, context);
    failed.push(...(await findAltered(writer, created)).map((program) => `${describeProgram(program)} as it was`));
    const events = created.filter(({ type }) => type === 'EVENT').map(({ name }) => name);
    return {
      summary: `Created ${count(created.length, 'definition')}${failed.length > 0 ? `, but not ${some(failed)}` : ''}.`,
      endsAs: failed.length > 0 ? 'partial' : undefined,
      figures: events.length > 0 ? [{ label: 'Events to enable by hand', text: some(events, 20) }] : [],
    };
  },
);
