import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';

export function copyRunbooks(folder) {
  cpSync('test/fixtures/runbooks', folder, { recursive: true });
  return folder;
}

/** The lines that notify.sh has written for this run. */
export const notifiedOf = (folder, run) =>
  (existsSync(join(folder, 'notified.log')) ? readFileSync(join(folder, 'notified.log'), 'utf8') : '')
    .split('\n')
    .filter((line) => line.startsWith(`${run} `));

/** 2,500 old carts and 10 new ones. */
export const createCarts = (primary) =>
  primary.sql(`
    CREATE TABLE shop.jobs (id INT PRIMARY KEY, running BOOL);
    CREATE TABLE shop.totals (id INT PRIMARY KEY, credit INT);
    INSERT INTO shop.totals VALUES (1, 0);
    CREATE TABLE shop.carts (id INT PRIMARY KEY, age_days INT, credit INT NOT NULL DEFAULT 0, note VARCHAR(60));
    INSERT INTO shop.carts (id, age_days) VALUES ${Array.from({ length: 2510 }, (_, id) => `(${id}, ${id < 10 ? 1 : 90})`)}`);

/** Gives the site a runbook named `own`, until the end of the test. Returns its file. */
export async function withRunbook(site, engine, keys) {
  const file = join(site.lab.subfolder('own'), 'own.yaml');
  writeFileSync(file, stringify({ name: 'own', summary: 'Do it.', engine, ...keys }));
  await site.reconfigure({ runbooks: [file] });
  return file;
}
