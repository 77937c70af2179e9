import { join } from 'node:path';
import Database from 'libsql';
import { onTestFinished } from 'vitest';

/** Makes the site's SQLite trail refuse every record. Returns what mends it. */
export function breakTrail({ lab }) {
  const database = new Database(join(lab.folder, 'data', 'audit.db'), { timeout: 5000 });
  database.exec("CREATE TRIGGER full BEFORE INSERT ON audit_records BEGIN SELECT RAISE(ABORT, 'disk full'); END");
  const mend = () => database.exec('DROP TRIGGER IF EXISTS full');
  onTestFinished(mend);
  return mend;
}
