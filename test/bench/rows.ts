/** The table that the benchmarks of imports and backups share. */
import { Readable } from 'node:stream';

export const TABLE = `CREATE TABLE shop.t (id BIGINT PRIMARY KEY, customer INT NOT NULL, placed DATETIME NOT NULL,
  total DECIMAL(10,2) NOT NULL, note VARCHAR(100) NOT NULL, KEY (customer))`;
export const OPTIONS = ['innodb-buffer-pool-size=2G', 'innodb-redo-log-capacity=2G', 'local-infile=ON'];
const two = (number) => String(number).padStart(2, '0');

export function* linesOf(rows) {
  yield 'id,customer,placed,total,note\n';
  for (let first = 1; first <= rows; first += 10_000) {
    const lines = Array.from({ length: 10_000 }, (_, index) => {
      const id = first + index;
      const mixed = Math.imul(id, 2654435761) >>> 0;
      const placed = `2026-${two((id % 12) + 1)}-${two((id % 28) + 1)} 12:${two(id % 60)}:00`;
      return `${id},${mixed % 100_000},${placed},${mixed % 9999}.${two(id % 100)},"order ${mixed.toString(36)}, sent by post"\n`;
    });
    yield lines.join('');
  }
}

export async function loadLines(member, open) {
  const connection = await member.connect();
  await connection.query({
    sql: `LOAD DATA LOCAL INFILE 'rows' INTO TABLE shop.t FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' IGNORE 1 LINES`,
    infileStreamFactory: open,
  });
  await connection.end();
}

export async function createFilled(primary, rows) {
  await primary.sql(TABLE);
  await loadLines(primary, () => Readable.from(linesOf(rows), { objectMode: false }));
  await primary.sql('ANALYZE TABLE shop.t');
}
