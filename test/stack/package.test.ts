import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, test } from 'vitest';
import { Lab } from '../../infra/lab/lab.js';
import { expectOwnRunbooks, expectToStart, inside } from '../support/installed.js';
import { SLOW } from '../support/slow.js';

test("the packed product starts outside the checkout, and runs a team's own runbooks", {
  ...SLOW,
  timeout: 600_000,
}, async () => {
  const lab = new Lab();
  onTestFinished(() => lab.stop());
  // A copy of the built files, since packing builds anew, under the other tests' feet.
  const [copy, folder] = [lab.subfolder('copy'), lab.subfolder('installed')];
  const { scripts: _, ...manifest } = JSON.parse(readFileSync('package.json', 'utf8'));
  for (const path of manifest.files) cpSync(path, join(copy, path), { recursive: true });
  writeFileSync(join(copy, 'package.json'), JSON.stringify(manifest));
  const tarball = (await inside(copy)`npm pack --silent --pack-destination ${folder}`).lines().at(-1);
  await inside(folder)`npm install --global --prefer-offline --prefix ${folder} ./${tarball}`;
  await expectToStart(lab, folder, join(folder, 'bin', 'dbabot'));
  await expectOwnRunbooks(lab, folder, join(folder, 'bin', 'dbabot'));
});
