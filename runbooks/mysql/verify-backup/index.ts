import { count } from '../../../adapters/units.js';
import { defineVerify, recordProof } from '../../kit/backups/define-verify.js';
import { namesOf } from '../../kit/words.js';
import { checkScratch, warnOfUnproven } from '../lib/backups/checks.js';
import { withBackupOnScratch } from '../lib/backups/on-scratch.js';
import { checkDataAccount } from '../lib/data-account.js';
import { mysql, mysqlAction } from '../lib/engine.js';
import { unprovenFigures } from '../lib/load/prove.js';
import { readSet } from '../lib/set/read.js';
import { explainUnreadable } from '../lib/set/unreadable.js';

const prove = mysqlAction('prove-backup', ({ backup, like }: { backup: string; like: string }, context) =>
  recordProof(backup, context, ({ databases }) =>
    withBackupOnScratch({ backup, like, databases: namesOf(databases) }, context, async (copy) => ({
      differences: copy.differences,
      figures: [
        { label: 'Compared', text: count(copy.compared, 'table'), value: copy.compared },
        ...unprovenFigures(copy.unproven),
      ],
    })),
  ),
);

export const mysqlVerifyBackup = defineVerify(mysql, {
  prove,
  compares: "each table's checksum and every definition are compared with those that the backup recorded",

  async survey(manifest, readers) {
    const { members, unreadable } = await readSet(readers, {});
    const like = members.find(({ name }) => name === manifest.member) ?? members[0];
    if (!like) return { checks: unreadable.map((member) => explainUnreadable(member, false)) };
    const checks = [
      ...(await checkDataAccount(readers.cluster, like.name, ['SELECT'])),
      ...(await checkScratch(manifest, undefined, like, readers)),
      warnOfUnproven(manifest),
    ];
    return { checks, like: like.name };
  },
});
