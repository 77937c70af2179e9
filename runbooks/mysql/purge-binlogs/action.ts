import { bytesIn } from '../../../adapters/backups/manifest.js';
import { readLogHead } from '../../../adapters/mysql/binlog-head.js';
import { NO_TIMEOUT } from '../../../adapters/mysql/connection.js';
import { readBinlogFiles } from '../../../adapters/mysql/files.js';
import { GtidSet } from '../../../adapters/mysql/gtid-set.js';
import { readPurged } from '../../../adapters/mysql/transactions.js';
import { formatSize } from '../../../adapters/units.js';
import { Reverted } from '../../kit/action.js';
import { mysqlAction } from '../lib/engine.js';
import { type Cut, stillUnneeded } from './survey.js';

export const purge = mysqlAction('purge-binlogs', async ({ members, ...cut }: Cut & { members: string[] }, context) => {
  const [{ member: name, to }, { cluster }] = [cut, context];
  const [member] = await context.lock(name);
  const [before, { previous }] = [
    await readBinlogFiles(member),
    await readLogHead({ cluster, member: name }, to, context.signal),
  ];
  // After a reset, the same names are those of other files.
  if (
    !GtidSet.parse(cut.gone)
      .plus(await readPurged(member))
      .contains(previous)
  )
    throw new Reverted(`The binary logs of ${name} are not those of the plan, so none was purged.`);
  const failed = (await stillUnneeded.run({ cuts: [cut], members }, cluster)).checks.find(
    ({ status }) => status === 'fail',
  );
  if (failed) throw new Reverted(`Nothing was purged on ${name}: ${failed.seen}.`);

  await member.change('PURGE BINARY LOGS TO ?', [to], NO_TIMEOUT);
  const left = await readBinlogFiles(member);
  const [freed, first] = [
    bytesIn(before.filter((file) => !left.some((kept) => kept.name === file.name))),
    left[0]?.name,
  ];
  const text = `${context.resumed && freed === 0 ? '' : `${formatSize(freed)} freed, `}${formatSize(bytesIn(left))} left from ${first} on`;
  const figures = [{ label: name, text, value: freed }];
  return first === to
    ? { summary: `${name}: ${text}.`, figures }
    : { summary: `${name} has kept ${first}, which something is still reading.`, figures, endsAs: 'partial' };
});
